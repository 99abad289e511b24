#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "profiling/collector/spool_format.h"

/// The spool: the file of raw records that this process writes. Any thread may call these; appending takes no lock,
/// except when a chunk is full. A forked child gets a file of its own.
namespace tb::collector::spool {

/// The time window in which to record. It is initially closed.
struct Window {
  std::atomic<Nanoseconds> begin = kNever;
  std::atomic<Nanoseconds> end = kNever;

  bool overlaps(Nanoseconds from, Nanoseconds to) const {
    return to >= begin.load(std::memory_order_relaxed) && from <= end.load(std::memory_order_relaxed);
  }
};

extern Window window;

/// Sets the spool's folder; false if one is already set. The file is created with the first record.
bool chooseFolder(const std::string& folder);
bool hasFolder();
/// Creates the file without waiting for a record. Returns 0 or an errno value.
int create();

/// Appends a record. Texts are truncated to kLongestText bytes.
void append(Kind kind, std::uint32_t id, Nanoseconds time, std::string_view text = {}, std::string_view second = {});
void append(Kind kind, std::uint32_t id, Nanoseconds time, const Call& call);
void append(Kind kind, std::uint32_t id, Nanoseconds time, const Work& work);
void notice(std::string_view sentence);

void countLoss(Loss cause, std::uint64_t records);
void setGpuState(GpuState state);
void closeWindow();

}  // namespace tb::collector::spool
