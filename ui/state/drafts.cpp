#include "ui/state/drafts.h"

#include <QDir>
#include <QUuid>

#include "core/base/error.h"
#include "core/document/json.h"
#include "core/document/text_file.h"
#include "ui/base/strings.h"

namespace tb::ui {
namespace {

constexpr int kDraftVersion = 1;

fs::path draftFolder() {
  return dataFolder() / "drafts";
}

Value toValue(const Draft::Text& text) {
  return Value::map({{"path", text.path.string()}, {"text", text.text}});
}

Draft::Text toText(const Value& value) {
  return {value["path"].text(), value["text"].text()};
}

}  // namespace

DraftFile::DraftFile()
    : DraftFile(draftFolder() / (QUuid::createUuid().toString(QUuid::Id128).toStdString() + ".json")) {}

DraftFile::DraftFile(fs::path path) : path_(std::move(path)), lock_(qs(path_.string() + ".lock")) {
  lock_.setStaleLockTime(0);  // only its owner's death frees it
}

std::unique_ptr<DraftFile> DraftFile::adoptOrphan() {
  for (const QString& name : QDir(qs(draftFolder().string())).entryList({"*.json"}, QDir::Files, QDir::Time)) {
    std::unique_ptr<DraftFile> file(new DraftFile(draftFolder() / name.toStdString()));
    if (file->lock_.tryLock() && file->read()) return file;
  }
  return nullptr;
}

void DraftFile::write(const Draft& draft) {
  makeFolder(path_.parent_path());
  if (!lock_.isLocked()) lock_.tryLock();
  writeFile(path_, toJson(Value::map({{"version", kDraftVersion},
                                      {"name", draft.name},
                                      {"folder", draft.folder.string()},
                                      {"study", toValue(draft.study)},
                                      {"job", toValue(draft.job)}})));
}

std::optional<Draft> DraftFile::read() const {
  try {
    const Value value = parseJson(readFile(path_, 8 * kMaxDocumentBytes)).value_or(Value());
    if (value["version"].integer() != kDraftVersion || value["folder"].text().empty()) return std::nullopt;
    return Draft{value["name"].text(), value["folder"].text(), toText(value["study"]), toText(value["job"])};
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DraftFile::remove() {
  if (!lock_.isLocked()) return;
  std::error_code ignored;
  fs::remove(path_, ignored);
  lock_.unlock();
}

}  // namespace tb::ui
