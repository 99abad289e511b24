#pragma once

#include <optional>
#include <string>

#include "core/targets/key_rules.h"

namespace tb::accelerate {

inline constexpr const char* kRegionalNote =
    "Accelerate also compiles each submodule outside the repeated layers, such as the head.";

/// A boolean in any spelling that Accelerate and pydantic take, such as "y" or "off"; nullopt for anything else.
std::optional<bool> parseSwitch(const Value& value);

/// A value that Accelerate receives, with its place in the job file. The place is empty if it comes from elsewhere.
struct Placed {
  Value value = {};
  Path place = {};
};

/// How Accelerate will compile and cast a model.
struct Launch {
  Placed mixedPrecision = {};
  Placed backend = {};
  Placed mode = {};
  Placed fullgraph = {};
  Placed dynamic = {};
  Placed regional = {};

  /// From an Accelerate file. `isJobFile` is whether places refer to it.
  static Launch fromFile(const Value& root, bool isJobFile);
  /// Overrides what the ACCELERATE_ variables in this mapping set, and lists those that cannot be measured.
  /// `section` is its path in the job file.
  void applyVariables(const Value& variables, const Path& section, JobReading& reading);

  bool compiles() const;
  /// Reports what Accelerate or torch.compile would refuse, and adopts the compile settings.
  void readCompile(const Capabilities& capabilities, JobReading& reading) const;
};

/// Lists what an Accelerate file has beyond compiling and casting. `prefix` goes before each key.
void listUnmodelled(const Value& root, const std::string& prefix, JobReading& reading);

}  // namespace tb::accelerate
