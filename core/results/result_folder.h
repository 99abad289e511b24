#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/files.h"
#include "core/results/result.h"

namespace tb {

/// result.json, study.yaml, logs/ and traces/. Failures are thrown as Error.
class ResultFolder {
 public:
  /// Takes the folder, or its result.json under any name.
  explicit ResultFolder(const fs::path& path);

  /// Makes the folder ready for a run. An earlier result in it moves to earlier/N.
  static ResultFolder create(const fs::path& path);
  /// A path under `parent` that does not exist yet, named for the study and the time.
  static fs::path freshPath(const fs::path& parent, std::string_view studyName);
  /// The same path each time, so that a search can be taken up again.
  static fs::path searchPath(const fs::path& parent, std::string_view studyName);

  /// Relative to the folder. Candidates' names are only a hint, so that any name is safe.
  static std::string logName(std::size_t index, std::string_view candidate);
  static std::string traceName(std::size_t index, std::string_view candidate);

  const fs::path& path() const { return path_; }
  fs::path studyFile() const { return path_ / "study.yaml"; }
  /// A log or trace that result.json names. Empty if it is missing or lies outside the folder.
  std::optional<fs::path> member(const std::string& relative) const;

  void save(const RunResult& result) const;
  RunResult load() const;

 private:
  fs::path path_;
  fs::path file_ = "result.json";
};

}  // namespace tb
