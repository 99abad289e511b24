#include "ui/state/job_document.h"

#include "core/base/error.h"

namespace tb::ui {

void JobDocument::load(TextFile file, const fs::path& path, const Target& target) {
  target_ = &target;
  version_.clear();
  accelerateFile_.clear();
  accelerate_ = {};
  start(std::move(file), path, path.parent_path());
}

void JobDocument::close() {
  file_ = {};
  start({}, {}, {});
}

void JobDocument::save() {
  settle();
  textFile().writeBack(path());
  reload();
}

void JobDocument::migrate() {
  settle();
  Words applied;
  replace(applySafeFixes(text(), *target_, context(), applied));
}

void JobDocument::setVersion(const std::string& version) {
  version_ = version;
  validate();
}

void JobDocument::setAccelerateFile(const fs::path& path) {
  accelerate_ = path.empty() ? Value() : readAccelerateFile(path, capabilities());
  accelerateFile_ = path;
  validate();
}

JobContext JobDocument::context() const {
  return {.capabilities = capabilities(),
          .folder = folder(),
          .assumptions = assumptions(),
          .release = target_->findRelease(version_),
          .fileName = name(),
          .accelerate = accelerate_};
}

void JobDocument::read() {
  try {
    file_ = readJob(text(), target_, context());
  } catch (const Error& error) {  // the file that a script names cannot be read
    file_.reading = {};
    file_.reading.error(error.code(), {}, error.what());
  }
}

}  // namespace tb::ui
