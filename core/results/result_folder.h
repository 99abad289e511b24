#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/files.h"
#include "core/results/result.h"

namespace tb {

/// The folder that a run writes: result.json, study.yaml, logs/ and traces/. Failures are thrown as Error.
class ResultFolder {
 public:
  /// Takes the folder, or its result.json under any name.
  explicit ResultFolder(const fs::path& path);

  /// Makes the folder ready for a run. An earlier result in it moves to earlier/N.
  static ResultFolder create(const fs::path& path);
  /// A path under `parent` that does not exist yet, named for the study and the time.
  static fs::path freshPath(const fs::path& parent, std::string_view studyName);
  /// A search's path under `parent`. It is the same each time, so that the search can be resumed.
  static fs::path searchPath(const fs::path& parent, std::string_view studyName);

  /// Paths relative to the folder. The index makes them unique and the name is sanitized, so any name is safe.
  static std::string logName(std::size_t index, std::string_view candidate);
  static std::string traceName(std::size_t index, std::string_view candidate);

  const fs::path& path() const { return path_; }
  fs::path studyFile() const { return path_ / "study.yaml"; }
  /// A copy of the job file that constrains a search.
  fs::path jobFile() const { return path_ / "searched-job.txt"; }
  /// Resolves a log or trace path from result.json. Empty if it is missing or lies outside the folder.
  std::optional<fs::path> member(const std::string& relative) const;

  void save(const RunResult& result) const;
  RunResult load() const;

 private:
  fs::path path_;
  fs::path file_ = "result.json";
};

}  // namespace tb
