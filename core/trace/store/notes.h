#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "core/trace/store/arguments.h"

namespace tb {

/// A fact that our runner adds to its traces, as a `tunebench_note` metadata event. docs/results.md lists the kinds.
struct TraceNote {
  std::string arguments;

  std::string_view kind() const { return (*this)["name"]; }
  std::string_view operator[](std::string_view key) const { return findArgument(arguments, key); }
  /// Empty unless it is a positive number of a size that hardware has.
  std::optional<double> amount(std::string_view key) const {
    const std::string_view text = (*this)[key];
    double number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number > 0 && number < 1e20 ? std::optional(number) : std::nullopt;
  }
};

using TraceNotes = std::vector<TraceNote>;

/// The first note of a kind whose `key` has that value, or null.
inline const TraceNote* findNote(const TraceNotes& notes, std::string_view kind, std::string_view key,
                                 std::string_view value) {
  for (const TraceNote& note : notes) {
    if (note.kind() == kind && note[key] == value) return &note;
  }
  return nullptr;
}

}  // namespace tb
