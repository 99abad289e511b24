#include "ui/state/study_document.h"

#include "core/settings/study/study_edits.h"

namespace tb::ui {

void StudyDocument::load(TextFile file, fs::path path, fs::path folder) {
  study_ = {};
  start(std::move(file), std::move(path), std::move(folder));
}

void StudyDocument::save(const fs::path& path) {
  settle();
  const fs::path target = fs::absolute(path);
  TextFile saved = textFile();
  if (study_.root.isMap()) saved.text = applyEdits(saved.text, prepareForSaving(study_, target.parent_path()));
  writeFile(target, saved.encoded());
  markSaved(TextFile::read(target), target);
}

void StudyDocument::read() {
  Study study = readStudy(text(), folder(), capabilities(), assumptions());
  parses_ = !study.root.isNull() || !parseDocument(text()).error;
  if (!parses_) {
    study.model = study_.model;
    study.conditions = study_.conditions;
    study.baseline = study_.baseline;
    study.candidates = study_.candidates;
  }
  study_ = std::move(study);
}

}  // namespace tb::ui
