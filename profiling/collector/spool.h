#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "profiling/collector/spool_format.h"

/// This process's file. Any thread may call these; appending takes no lock, except when a chunk is full. A forked child
/// gets a file of its own.
namespace tb::collector::spool {

/// When to record. It begins closed.
struct Window {
  std::atomic<Nanoseconds> begin = kNever;
  std::atomic<Nanoseconds> end = kNever;

  bool overlaps(Nanoseconds from, Nanoseconds to) const {
    return to >= begin.load(std::memory_order_relaxed) && from <= end.load(std::memory_order_relaxed);
  }
};

extern Window window;

/// False if one was chosen before. The file is made with the first record.
bool chooseFolder(const std::string& folder);
bool hasFolder();
/// Makes the file now. Gives an errno value.
int create();

/// Texts are cut at kLongestText bytes.
void append(Kind kind, std::uint32_t id, Nanoseconds time, std::string_view text = {}, std::string_view second = {});
void append(Kind kind, std::uint32_t id, Nanoseconds time, const Call& call);
void append(Kind kind, std::uint32_t id, Nanoseconds time, const Work& work);
void notice(std::string_view sentence);

void countLoss(Loss cause, std::uint64_t records);
void setGpuState(GpuState state);
void closeWindow();

}  // namespace tb::collector::spool
