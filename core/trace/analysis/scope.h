#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

/// The part of a trace that an analysis looks at. A slice counts whole if it starts there, and a step's GPU work is
/// what the step launched. Busy and idle times are clipped instead.
struct Scope {
  enum class Kind { Whole, Steps, Range };

  Kind kind = Kind::Whole;
  std::string name;             // "the whole trace", "ProfilerStep#3"
  std::vector<TimeRange> host;  // sorted and disjoint; one for each step
  std::vector<TimeRange> gpu;

  static Scope whole(const Trace& trace);
  /// All the steps, or the whole trace if it has none.
  static Scope allSteps(const Trace& trace);
  static Scope medianStep(const Trace& trace);
  static Scope step(const Trace& trace, std::size_t index);
  static Scope range(TimeRange times);
  /// The ranges of one name, such as "decode", each taken as a step. Empty if the trace has none.
  static std::optional<Scope> named(const Trace& trace, std::string_view name);

  /// What to divide by for a figure per step: 1 unless the scope is several steps.
  double stepCount() const { return static_cast<double>(host.size()); }
  bool includesHostTime(Nanoseconds time) const;
  bool includesActivity(const Trace& trace, SliceIndex activity) const;
};

/// How much of `range` lies in `windows`, which must be sorted and disjoint.
Nanoseconds lengthWithin(const std::vector<TimeRange>& windows, TimeRange range);
Nanoseconds lengthOf(const std::vector<TimeRange>& windows);

/// The number in a step's name, or else its zero-based index.
std::string numberOfStep(const Trace& trace, std::size_t index);
/// The index of the step that a user names: by its number, its name or as "median". Throws Error.
std::size_t findStep(const Trace& trace, std::string_view wanted);

}  // namespace tb
