#pragma once

#include "core/targets/job_file.h"
#include "ui/state/text_document.h"

namespace tb::ui {

/// The framework's file that the study was made from, checked by that framework's rules. Each action throws Error.
class JobDocument : public TextDocument {
  Q_OBJECT

 public:
  void load(TextFile file, const fs::path& path, const Target& target);
  void close();
  /// Saves the file, unless it has changed on disk.
  void save();
  /// Applies every fix that only respells.
  void migrate();
  /// Selects the framework release whose rules apply. Empty selects the default rules.
  void setVersion(const std::string& version);
  /// Selects the Accelerate file that the job is launched with. An empty path selects none.
  void setAccelerateFile(const fs::path& path);

  const JobFile& file() const { return file_; }
  const std::string& version() const { return version_; }
  const fs::path& accelerateFile() const { return accelerateFile_; }
  /// That file's contents; null if there is none.
  const Value& accelerate() const { return accelerate_; }
  std::string name() const { return path().filename().string(); }
  const Diagnostics& diagnostics() const override { return file_.reading.diagnostics; }

 private:
  void read() override;
  Dialect dialect() const override { return file_.dialect; }
  JobContext context() const;

  const Target* target_ = nullptr;
  std::string version_;
  fs::path accelerateFile_;
  Value accelerate_;
  JobFile file_;
};

}  // namespace tb::ui
