#pragma once

#include "core/settings/study/study.h"
#include "ui/state/text_document.h"

namespace tb::ui {

/// The open study.
class StudyDocument : public TextDocument {
  Q_OBJECT

 public:
  /// Opens a study. `path` is empty if it has no file yet. Paths in it are relative to `folder`.
  void load(TextFile file, fs::path path, fs::path folder);
  /// Throws Error.
  void save(const fs::path& path);

  /// Whether the text parses. While it does not, study() keeps the candidates of the last text that did.
  bool parses() const { return parses_; }
  const Study& study() const { return study_; }
  const Diagnostics& diagnostics() const override { return study_.diagnostics; }

 private:
  void read() override;
  Dialect dialect() const override { return Dialect::Lenient; }

  Study study_;
  bool parses_ = true;
};

}  // namespace tb::ui
