#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/targets/reading.h"

namespace tb {

/// What became of one setting in an export.
struct Outcome {
  enum class Status {
    Written,
    Translated,   // it takes effect, in another form or with a difference that `detail` gives
    Unsupported,  // it cannot take effect in this job
    Kept,         // the job has a value of its own, which the settings do not ask to change
  };

  std::string key;
  Value value;
  Status status = Status::Written;
  std::string detail;
};

/// "written", "translated", "not_supported" or "kept".
std::string_view nameOf(Outcome::Status status);

/// Collects the edits that apply settings to a job file, and the Outcome of each setting.
struct ExportPlan {
  const Settings& settings;
  const Words& stated;  // keys to write even if their value is the default
  const JobView& job;
  const JobReading& before;
  bool forScript = false;  // as in ExportRequest
  std::vector<Edit> edits = {};
  std::vector<Outcome> outcomes = {};

  bool states(std::string_view key) const { return settings.isChangedAt(key) || contains(stated, key); }
  /// Whether a new file is being written.
  bool isNew() const { return job.context.fragment; }

  void set(const Path& path, const Value& value);
  /// Sets the key, unless it is absent and `value` equals the framework's default, `assumed`.
  void setUnless(const Value& assumed, const Path& path, const Value& value);
  void remove(const Path& path);
  /// Edits a mapping key by key, so that the comments in it stay where they are.
  void setMapping(const Path& path, const Value& mapping);

  /// Records a setting as written to `where`, if it is stated or changes the job.
  void written(std::string_view key, const std::string& where);
  void translated(std::string_view key, std::string detail);
  /// Records a setting as unsupported, unless it is at its default.
  void unsupported(std::string_view key, std::string reason);
  /// Calls unsupported() for every key of a section.
  void unsupportedSection(std::string_view section, const std::string& reason);
};

/// Records what becomes of loss scaling in a `framework` that scales the loss under float16, and only then.
void planLossScaling(ExportPlan& plan, const std::string& framework);

}  // namespace tb
