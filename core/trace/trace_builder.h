#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/trace/trace.h"

namespace tb {

struct SliceInput {
  std::string_view process;
  std::string_view thread;
  std::string_view name;
  std::string_view category;
  std::string_view details;
  SliceKind kind = SliceKind::Other;
  Nanoseconds start = 0;
  Nanoseconds duration = 0;
  std::int64_t correlation = kNoCorrelation;
};

/// Takes a reader's slices in any order, and arranges them into tracks, lanes and steps.
class TraceBuilder {
 public:
  void add(const SliceInput& slice);
  void nameThread(std::string_view process, std::string_view thread, std::string_view name);
  void addNotice(std::string notice) { trace_.notices.push_back(std::move(notice)); }
  Trace finish() &&;

 private:
  struct TrackKey {
    StringId process;
    StringId thread;
    auto operator<=>(const TrackKey&) const = default;
  };

  void shiftToZero();
  void makeTracks();
  void makeLanes();
  void findSteps();

  Trace trace_;
  std::map<TrackKey, std::uint32_t> trackIndices_;
  std::map<TrackKey, std::string> threadNames_;
};

}  // namespace tb
