#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/targets/reading.h"

namespace tb {

/// What became of one setting in an export.
struct Outcome {
  enum class Fate {
    Written,
    Translated,   // it takes effect, in another form or with a difference that `detail` gives
    Unsupported,  // it cannot take effect in this job
    Kept,         // the job has a value of its own, which the settings do not ask to change
  };

  std::string key;
  Value value;
  Fate fate = Fate::Written;
  std::string detail;
};

/// "written", "translated", "not_supported" or "kept".
std::string_view nameOf(Outcome::Fate fate);

/// Gathers the edits that make a job file run with some settings, and what becomes of each of those.
struct Plan {
  const Settings& settings;
  const Words& stated;  // keys that are asked for, even where the value is the default
  const JobView& job;
  const Reading& before;
  std::vector<Edit> edits = {};
  std::vector<Outcome> outcomes = {};

  bool states(std::string_view key) const { return settings.isChanged(key) || contains(stated, key); }
  /// Whether a new file is being written.
  bool isNew() const { return job.context.fragment; }

  void set(const Path& path, const Value& value);
  /// Leaves the key out if it is not there and the framework would assume the same.
  void setUnless(const Value& assumed, const Path& path, const Value& value);
  void remove(const Path& path);
  /// Edits a mapping key by key, so that the comments in it stay where they are.
  void setMapping(const Path& path, const Value& mapping);

  /// Noted only for a setting that is stated, or that changes the job.
  void written(std::string_view key, const std::string& where);
  void translated(std::string_view key, std::string detail);
  /// Noted only for a setting that is not at its default.
  void unsupported(std::string_view key, std::string reason);
  /// The same for every key of a section.
  void unsupportedSection(std::string_view section, const std::string& reason);
};

}  // namespace tb
