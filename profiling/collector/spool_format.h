#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <limits>

// The file that each recorded process keeps: a header, then chunks of one size, each filled by one thread. A thread's
// working chunk is mapped, so whatever was committed outlives a killed process. When full, it is copied to the end of
// the file and used again, which costs a fraction of faulting new pages in. The file lasts only until it is exported.

namespace tb::collector {

using Nanoseconds = std::int64_t;

inline constexpr Nanoseconds kNever = std::numeric_limits<Nanoseconds>::max();

/// The one clock of ranges, calls and GPU work, in every process of a machine.
inline Nanoseconds now() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// Environment variables by which `tunebench record` controls a program that never calls the C ABI. Times are now()'s.
inline constexpr const char* kFolderVariable = "TUNEBENCH_RECORD_FOLDER";
inline constexpr const char* kBeginVariable = "TUNEBENCH_RECORD_BEGIN_NS";
inline constexpr const char* kEndVariable = "TUNEBENCH_RECORD_END_NS";
/// How long to wait after the window ends for GPU work in flight to finish.
inline constexpr Nanoseconds kSettlingTime = 1'000'000'000;

inline constexpr const char* kSpoolExtension = ".spool";
inline constexpr std::uint64_t kSpoolMagic = 0x314C4F4F50534254;  // "TBSPOOL1"
inline constexpr std::size_t kHeaderBytes = 64 << 10;             // a multiple of every page size
inline constexpr std::size_t kChunkBytes = 256 << 10;
inline constexpr std::size_t kLongestText = 30'000;

enum class GpuState : std::uint32_t { Off, Attached, Finished };

/// The causes of lost records, which index FileHeader::losses.
enum Loss : std::size_t { kDroppedByCupti, kDiscarded, kInvalid, kUnwritten, kLossCount };

struct FileHeader {
  std::uint64_t magic;
  std::uint32_t pid;
  GpuState gpu;
  std::array<std::uint64_t, kLossCount> losses;
  Nanoseconds end;  // of recording, or kNever
  std::array<char, 64> program;
};

struct ChunkHeader {
  std::uint32_t usedBytes;  // with this header; 0 in a chunk that was never begun
  std::uint32_t thread;
  std::array<char, 16> threadName;
  std::uint32_t serial;  // a working chunk that still has that of its copy was not yet emptied
  std::uint32_t isCopy;
};

enum class Kind : std::uint16_t {
  // Followed by up to two texts, with a zero byte between them.
  Push,        // id: the domain. Texts: the name and the domain's
  Pop,         // id: the domain
  RangeStart,  // id: the range, which any thread may end. Texts as for Push
  RangeEnd,
  Mark,
  ThreadName,  // id: the thread
  Name,        // id: how other records refer to it
  Device,      // id: the ordinal. Texts: the UUID and the name
  Notice,
  // Followed by a Call; id is the correlation id.
  RuntimeCall,
  DriverCall,
  // Followed by a Work; id is the correlation id.
  Kernel,
  Copy,
  Memset,
  Sync,
};

struct RecordHead {
  Kind kind;
  std::uint16_t bytes;  // of the whole record, a multiple of 8
  std::uint32_t id;
  Nanoseconds time;
};

struct Call {
  Nanoseconds end;
  std::uint32_t thread;
  std::uint32_t name;
};

struct Work {
  Nanoseconds end;
  std::uint64_t bytes;  // copied or set; of a kernel, its shared memory
  std::uint64_t graphNode;
  std::uint32_t graph;
  std::uint32_t name;
  std::uint32_t device;
  std::uint32_t context;
  std::uint32_t stream;
  std::uint32_t runtimeCorrelation;  // a copy may have one id for the driver's call and another for the runtime's
  std::array<std::int32_t, 3> grid;
  std::array<std::int32_t, 3> block;
  std::uint32_t registers;
  std::uint32_t unused;
};

}  // namespace tb::collector
