#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/trace/nvtx/range_label.h"
#include "profiling/collector/spool_format.h"

namespace tb::collector {

struct Range {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
  std::uint32_t thread = 0;
  bool nests = true;  // pushed and popped, rather than started and ended from anywhere
  RangeLabel label;
  std::string_view domain;
};

struct ApiCall {
  Kind kind;
  std::uint32_t correlation;
  Nanoseconds start;
  Call call;
};

struct GpuWork {
  Kind kind;
  std::uint32_t correlation;
  Nanoseconds start;
  Work work;
};

struct DeviceName {
  std::string_view uuid;
  std::string_view name;
};

/// One process's spool, with its ranges paired and everything in time order. Its views point into `texts`.
struct Recording {
  FileHeader header{};
  bool damaged = false;
  std::vector<Range> ranges;  // an outer range comes before those inside it
  std::vector<ApiCall> calls;
  std::vector<GpuWork> work;
  std::unordered_map<std::uint32_t, std::string> names;  // demangled
  std::map<std::uint32_t, std::string> threadNames;
  std::map<std::uint32_t, DeviceName> devices;
  std::vector<std::string_view> notices;
  std::deque<std::string> texts;

  std::string_view name(std::uint32_t id) const;
};

/// Reads a spool's complete records, even if it is truncated, damaged or still being written. Empty if it is no spool.
std::optional<Recording> readRecording(const std::filesystem::path& file);

}  // namespace tb::collector
