// META_DATA_CAPTURE and ProcessStreams hold the program's environment and output, and are never read.

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/import/reading.h"
#include "core/trace/import/sqlite_table.h"
#include "core/trace/nvtx/range_label.h"
#include "core/trace/store/arguments.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

const std::string kCupti = "CUPTI_ACTIVITY_KIND_";

// A global id packs the machine, the process and the thread.
std::int64_t ownerOf(std::int64_t globalId) {
  return globalId >> 24;
}
std::string processOf(std::int64_t globalId) {
  return std::to_string(ownerOf(globalId) & 0xFFFFFF);
}
std::string threadOf(std::int64_t globalId) {
  return std::to_string(globalId & 0xFFFFFF);
}

/// Strips the API version suffix from a name such as "cudaLaunchKernel_v7000".
std::string_view withoutVersion(std::string_view name) {
  const std::size_t suffix = name.rfind("_v");
  const bool isVersion = suffix != std::string_view::npos && name.size() - suffix >= 6 &&
                         name.find_first_not_of("0123456789", suffix + 2) == std::string_view::npos;
  return isVersion ? name.substr(0, suffix) : name;
}

std::string_view copyName(std::int64_t kind) {
  switch (kind) {
    case 1:
    case 11: return "Memcpy HtoD";
    case 2:
    case 12: return "Memcpy DtoH";
    case 8:
    case 13: return "Memcpy DtoD";
    case 9: return "Memcpy HtoH";
    case 10: return "Memcpy PtoP";
    default: return "Memcpy";
  }
}

/// A copy's memory kinds, as Kineto writes them: " (Device -> Pageable)".
std::string route(std::optional<std::int64_t> from, std::optional<std::int64_t> to) {
  constexpr std::string_view kKinds[] = {"Pageable", "Pinned", "Device", "Array", "Managed"};
  const auto isKnown = [&](std::optional<std::int64_t> kind) { return kind >= 0 && kind < std::ssize(kKinds); };
  return isKnown(from) && isKnown(to) ? fmt::format(" ({} -> {})", kKinds[*from], kKinds[*to]) : "";
}

class NsightReader {
 public:
  explicit NsightReader(const ReadRequest& reading) : reading_(reading), file_(reading.path) {}

  Recording read() && {
    if (!file_.hasTable("StringIds") && !file_.hasTable("NVTX_EVENTS") && !file_.hasTable(kCupti + "KERNEL")) {
      throw Error(Error::Kind::Invalid, "not_a_trace",
                  fmt::format("{} is {}.", reading_.path.string(),
                              file_.damaged() ? "a damaged SQLite file" : "a SQLite file, but not from Nsight Systems"),
                  "Export the report with `nsys export --type sqlite`.");
    }
    constexpr void (NsightReader::* kStages[])() = {&NsightReader::readNames,     &NsightReader::readKernels,
                                                    &NsightReader::readTransfers, &NsightReader::readGraphs,
                                                    &NsightReader::readWaits,     &NsightReader::readCalls,
                                                    &NsightReader::readRanges,    &NsightReader::readMemory,
                                                    &NsightReader::readOverhead,  &NsightReader::readDiagnostics};
    for (std::size_t stage = 0; stage < std::size(kStages); ++stage) {
      (this->*kStages[stage])();
      reading_.onProgress(static_cast<double>(stage + 1) / std::size(kStages));
    }
    recording_.isCutShort = file_.damaged();
    if (recording_.isCutShort)
      recording_.notices.emplace_back("The file is cut short or damaged. What can be read is shown.");
    sink_.finish();
    recording_.sinks.push_back(std::move(sink_));
    return std::move(recording_);
  }

 private:
  /// The columns that every table of GPU events starts with.
  enum GpuColumn { kStart, kEnd, kDevice, kContext, kStream, kCorrelation, kGlobalPid, kGraphNode, kOwn };

  SqliteRows gpuRows(const char* kind, std::initializer_list<std::string_view> own) {
    std::vector<std::string_view> columns{"start",    "end",           "deviceId",  "contextId",
                                          "streamId", "correlationId", "globalPid", "graphNodeId"};
    columns.insert(columns.end(), own);
    return {file_, kCupti + kind, columns};
  }

  const std::string& nameOf(std::int64_t id) { return strings_[id]; }

  /// Makes a correlation id, which is unique only within a process, unique in the file.
  std::int64_t linkOf(std::int64_t globalId, std::optional<std::int64_t> correlation) {
    if (!correlation) return kNoId;
    const std::int64_t owner = owners_.try_emplace(ownerOf(globalId), owners_.size()).first->second;
    return owner << 32 | (*correlation & 0xFFFFFFFF);
  }

  /// Maps a process's device ordinal, which counts only its visible GPUs, to the machine's.
  std::int64_t gpuOf(std::int64_t globalPid, std::int64_t device) const {
    const auto found = gpus_.find({ownerOf(globalPid) & 0xFFFFFF, device});
    return found != gpus_.end() ? found->second : device;
  }

  void add(SliceInput slice, Nanoseconds start, Nanoseconds end) {
    constexpr std::size_t kRowsInPart = 8192;
    if (++rows_ % kRowsInPart == 0) {
      if (reading_.stop.stop_requested()) throw Cancelled();
      sink_.startPart(rows_);
    }
    if (std::min(start, end) < kEarliestTime || std::max(start, end) > kLatestTime || end - start > kLongestSlice) {
      ++recording_.untimed;
    } else {
      times_ = {std::min(times_.begin, start), std::max(times_.end, end)};
      slice.start = start;
      slice.duration = end - start;
      slice.arguments = arguments_;
      sink_.add(slice);
    }
    arguments_.clear();
  }

  void addGpuEvent(const SqliteRows& row, SliceKind kind, std::string_view category, std::string_view name) {
    const std::int64_t globalPid = row.integer(kGlobalPid);
    // A wait's own device column can be wrong, so it goes where its context's work went.
    const std::int64_t gpu = gpuOf(globalPid, row.integer(kDevice));
    const std::int64_t contextGpu = contexts_.try_emplace({globalPid, row.integer(kContext)}, gpu).first->second;
    const std::string device = std::to_string(kind == SliceKind::Wait ? contextGpu : gpu);
    std::string stream = row.integer(kStream) == 0xFFFFFFFF ? "-1" : std::to_string(row.integer(kStream));
    // Two processes on one GPU both have a stream 7.
    if (stream != "-1" && firstUsers_.try_emplace(device, globalPid).first->second != globalPid)
      stream = fmt::format("Stream {} of {}", stream, processOf(globalPid));
    add({device,
         stream,
         name,
         category,
         {},
         kind,
         0,
         0,
         linkOf(globalPid, row.maybe(kCorrelation)),
         kind == SliceKind::Graph || row.integer(kGraphNode) != 0},
        row.integer(kStart), row.integer(kEnd));
  }

  void readNames() {
    for (SqliteRows row(file_, "StringIds", {"id", "value"}); row.next();) strings_[row.integer(0)] = row.text(1);
    for (SqliteRows row(file_, "PROCESSES", {"pid", "name"}); row.next();)
      recording_.processNames[std::to_string(row.integer(0))] = row.text(1);
    for (SqliteRows row(file_, "ThreadNames", {"globalTid", "nameId"}); row.next();) {
      const std::string thread = threadOf(row.integer(0));
      if (const std::string& name = nameOf(row.integer(1)); !name.empty())
        recording_.threadNames[{processOf(row.integer(0)), thread}] = fmt::format("Thread {} ({})", thread, name);
    }
    for (SqliteRows row(file_, "TARGET_INFO_GPU", {"id", "name"}); row.next();)
      recording_.gpuNames[std::to_string(row.integer(0))] = row.text(1);
    for (SqliteRows row(file_, "TARGET_INFO_CUDA_DEVICE", {"pid", "cudaId", "gpuId"}); row.next();) {
      if (row.maybe(2)) gpus_[{row.integer(0), row.integer(1)}] = row.integer(2);
    }
    for (SqliteRows row(file_, "TARGET_INFO_SESSION_START_TIME", {"utcEpochNs"}); row.next();)
      recording_.base = std::clamp<Nanoseconds>(row.integer(0), 0, kLatestTime);
  }

  void readKernels() {
    for (SqliteRows row =
             gpuRows("KERNEL", {"demangledName", "shortName", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ",
                                "registersPerThread", "staticSharedMemory", "dynamicSharedMemory"});
         row.next();) {
      for (const auto& [key, first] : {std::pair("grid", kOwn + 2), std::pair("block", kOwn + 5)}) {
        if (row.maybe(first))
          appendArgument(
              arguments_, key,
              fmt::format("[{}, {}, {}]", row.integer(first), row.integer(first + 1), row.integer(first + 2)));
      }
      if (row.maybe(kOwn + 8)) appendArgument(arguments_, "registers per thread", row.text(kOwn + 8));
      if (row.maybe(kOwn + 9))
        appendArgument(arguments_, "shared memory",
                       std::to_string((row.integer(kOwn + 9) & 0xFFFFFFFF) + (row.integer(kOwn + 10) & 0xFFFFFFFF)));
      addGpuEvent(row, SliceKind::Kernel, "kernel", nameOf(row.maybe(kOwn).value_or(row.integer(kOwn + 1))));
    }
  }

  void readTransfers() {
    for (SqliteRows row = gpuRows("MEMCPY", {"bytes", "copyKind", "srcKind", "dstKind"}); row.next();) {
      appendArgument(arguments_, "bytes", row.text(kOwn));
      addGpuEvent(row, SliceKind::Copy, "gpu_memcpy",
                  std::string(copyName(row.integer(kOwn + 1))) + route(row.maybe(kOwn + 2), row.maybe(kOwn + 3)));
    }
    for (SqliteRows row = gpuRows("MEMSET", {"bytes"}); row.next();) {
      appendArgument(arguments_, "bytes", row.text(kOwn));
      addGpuEvent(row, SliceKind::Memset, "gpu_memset", "Memset");
    }
  }

  void readGraphs() {
    const std::size_t before = rows_;
    for (SqliteRows row = gpuRows("GRAPH_TRACE", {"graphId"}); row.next();)
      addGpuEvent(row, SliceKind::Graph, "cuda_graph", fmt::format("CUDA graph {}", row.integer(kOwn)));
    if (rows_ > before) {
      recording_.notices.emplace_back(
          "Graph launches were recorded whole, without their kernels. Record with --cuda-graph-trace=node to see "
          "those.");
    }
  }

  void readWaits() {
    constexpr std::string_view kNames[] = {"Sync", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"};
    for (SqliteRows row = gpuRows("SYNCHRONIZATION", {"syncType"}); row.next();) {
      const auto type = static_cast<std::size_t>(row.integer(kOwn));
      addGpuEvent(row, SliceKind::Wait, "cuda_sync", kNames[type < std::size(kNames) ? type : 0]);
    }
  }

  void readCalls() {
    const std::pair<std::string, std::string_view> tables[] = {{kCupti + "RUNTIME", "cuda_runtime"},
                                                               {"OSRT_API", "osrt"},
                                                               {"CUBLAS_EVENTS", "cublas"},
                                                               {"CUDNN_EVENTS", "cudnn"}};
    for (const auto& [table, category] : tables) {
      const SliceKind kind = category == "cuda_runtime" ? SliceKind::ApiCall : SliceKind::Other;
      for (SqliteRows row(file_, table, {"start", "end", "globalTid", "correlationId", "nameId"}); row.next();) {
        const std::int64_t thread = row.integer(2);
        add({processOf(thread),
             threadOf(thread),
             withoutVersion(nameOf(row.integer(4))),
             category,
             {},
             kind,
             0,
             0,
             linkOf(thread, row.maybe(3))},
            row.integer(0), row.integer(1));
      }
    }
  }

  enum RangeColumn { kThread = 2, kType, kText, kTextId, kDomain };

  SqliteRows rangeRows() {
    return {file_, "NVTX_EVENTS", {"start", "end", "globalTid", "eventType", "text", "textId", "domainId"}};
  }

  std::string_view textOfRange(const SqliteRows& row) {
    return row.text(kText).empty() ? std::string_view(nameOf(row.integer(kTextId))) : row.text(kText);
  }

  /// The name of a range's NVTX domain; empty for the default one.
  std::string domainOf(const SqliteRows& range) {
    constexpr std::int64_t kNamesDomain = 75;
    if (range.integer(kDomain) == 0) return {};
    if (!domains_) {
      domains_.emplace();
      for (SqliteRows row = rangeRows(); row.next();) {
        if (row.integer(kType) == kNamesDomain)
          (*domains_)[{ownerOf(row.integer(kThread)), row.integer(kDomain)}] = textOfRange(row);
      }
    }
    const std::string& name = (*domains_)[{ownerOf(range.integer(kThread)), range.integer(kDomain)}];
    return name.empty() ? fmt::format("domain {}", range.integer(kDomain)) : name;
  }

  void readRanges() {
    for (SqliteRows row = rangeRows(); row.next();) {
      const std::int64_t type = row.maybe(kType).value_or(59);
      const bool isMark = type == 34;
      if (!isMark && type != 59 && type != 60 && type != 70 && type != 71) continue;  // names of domains and the like
      const std::string process = processOf(row.integer(kThread));
      const std::string thread = threadOf(row.integer(kThread));
      const RangeLabel label = parseLabel(textOfRange(row));
      const std::string domain = domainOf(row);
      const std::string name = nameInDomain(label.isOperator ? "" : domain, label.name);
      SliceInput slice{process, thread, name, "nvtx", {}, isMark ? SliceKind::Instant : SliceKind::Annotation};
      if (!domain.empty()) appendArgument(arguments_, "domain", domain);
      if (!isMark && label.isOperator) {
        slice.kind = SliceKind::Operator;
        slice.id = std::max(kNoId, label.sequence);
        if (!label.sizes.empty()) appendArgument(arguments_, "Input Dims", label.sizes);
      }
      if (isMark || row.maybe(1)) {
        add(slice, row.integer(0), row.integer(isMark ? 0 : 1));
        continue;
      }
      slice.category = "nvtx_unclosed";
      slice.start = std::clamp(row.integer(0), kEarliestTime, kLatestTime);
      slice.arguments = arguments_;
      sink_.addBoundary(slice, true);
      arguments_.clear();
    }
  }

  void readMemory() {
    for (SqliteRows row(file_, "CUDA_GPU_MEMORY_USAGE_EVENTS",
                        {"start", "globalPid", "deviceId", "bytes", "memoryOperationType", "memKind"});
         row.next();) {
      constexpr std::int64_t kPinned = 1;  // it and the kind before are the host's
      if (!row.maybe(4) || row.integer(5) <= kPinned) continue;
      sink_.addSample({std::to_string(gpuOf(row.integer(1), row.integer(2))), true, "Memory, change", true, true},
                      std::clamp(row.integer(0), kEarliestTime, kLatestTime),
                      static_cast<double>(row.integer(3)) * (row.integer(4) == 0 ? 1 : -1));
    }
  }

  /// The profiler's own work, as far as it lies among the program's.
  void readOverhead() {
    const TimeRange program = times_;
    for (SqliteRows row(file_, "PROFILER_OVERHEAD", {"start", "end", "globalTid", "nameId"}); row.next();) {
      const TimeRange range{std::max(row.integer(0), program.begin), std::min(row.integer(1), program.end)};
      if (range.begin >= range.end) continue;
      add({processOf(row.integer(2)), threadOf(row.integer(2)), nameOf(row.integer(3)), kProfilerOverhead, {}},
          range.begin, range.end);
    }
  }

  /// Warnings and errors about CUDA. Other messages can quote the program's command line.
  void readDiagnostics() {
    constexpr std::int64_t kWarning = 2, kError = 3;
    constexpr std::size_t kMostNotices = 8;
    for (SqliteRows row(file_, "DIAGNOSTIC_EVENT", {"severity", "text"}); row.next();) {
      if ((row.integer(0) != kWarning && row.integer(0) != kError) || !containsAny(row.text(1), {"CUDA", "CUPTI"}))
        continue;
      recording_.mayLackGpuEvents = true;
      std::string notice = "Nsight Systems: " + sentence(printable(elided(firstLine(row.text(1)), 400)));
      if (recording_.notices.size() < kMostNotices && !contains(recording_.notices, notice))
        recording_.notices.push_back(std::move(notice));
    }
  }

  using IdPair = std::pair<std::int64_t, std::int64_t>;

  const ReadRequest& reading_;
  SqliteFile file_;
  Recording recording_;
  EventSink sink_;
  std::string arguments_;  // of the event that is added next
  std::size_t rows_ = 0;
  TimeRange times_{kLatestTime, kEarliestTime};  // of the slices so far
  std::unordered_map<std::int64_t, std::string> strings_;
  std::map<std::int64_t, std::int64_t> owners_;
  std::map<IdPair, std::int64_t> gpus_;                   // by process and its own number
  std::map<IdPair, std::int64_t> contexts_;               // to GPUs, by process and context
  std::map<std::string, std::int64_t> firstUsers_;        // of each GPU
  std::optional<std::map<IdPair, std::string>> domains_;  // by process and id; read when the first is met
};

}  // namespace

Recording readNsightExport(const ReadRequest& reading) {
  return NsightReader(reading).read();
}

}  // namespace tb
