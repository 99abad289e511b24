#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/targets/reading.h"

namespace tb {

/// What some keys of a job file mean for a measurement, where the target's reader does not read them.
struct KeyRule {
  enum class Effect {
    None,        // it is measured, or does not matter to a step
    Listed,      // it is not measured, but a step computes the same
    ChangesStep  // without it, the measured step is a stand-in
  };

  /// Separated by spaces. One with a dot matches a key's whole path, and any other its last part. Either end may be a
  /// star. Dashes in a key count as underscores.
  std::string_view patterns;
  Effect effect = Effect::None;
  const char* why = "";
};

using KeyRules = std::vector<KeyRule>;

/// Whether a value switches something on: it is not null, false, zero, empty, or a word for those.
bool isInUse(const Value& value);

/// Applies the first matching rule to each key of `root` whose dotted path is not in `read`, descending into mappings
/// that none matches. Keys that are in use go into the reading's `unmodelled`. Returns those that no rule knows.
/// In a script, a name with capitals is a shell variable, and is skipped.
std::vector<Path> accountForKeys(const Value& root, Dialect dialect, const KeyRules& rules,
                                 const std::set<std::string>& read, JobReading& reading);

}  // namespace tb
