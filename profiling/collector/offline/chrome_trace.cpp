#include "profiling/collector/offline/chrome_trace.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "profiling/collector/offline/launch_links.h"

namespace tb::collector {
namespace {

/// A GPU's number is its process id in the trace, so a real id this low is moved above all that Linux gives out.
constexpr std::uint32_t kMaxDevices = 64;
constexpr std::int64_t kBeyondProcessIds = std::int64_t{1} << 22;
/// The offset between the stream ids of processes that share a GPU.
constexpr std::int64_t kStreamStride = 1'000'000;

/// Numbers the GPUs across processes. It matches them by UUID, as ordinals depend on CUDA_VISIBLE_DEVICES.
class Devices {
 public:
  struct Use {
    std::int64_t number = 0;
    std::int64_t streamOffset = 0;
  };

  Use addUser(std::uint32_t ordinal, std::string_view uuid) {
    const auto same = [&](const auto& entry) { return !uuid.empty() && entry.second.uuid == uuid; };
    const auto found = std::find_if(known_.begin(), known_.end(), same);
    std::int64_t number = found != known_.end() ? found->first : ordinal;
    while (found == known_.end() && !uuid.empty() && known_.contains(number)) ++number;
    Known& device = known_.try_emplace(number, Known{std::string(uuid)}).first->second;
    return {number, kStreamStride * device.users++};
  }

 private:
  struct Known {
    std::string uuid;
    std::int64_t users = 0;
  };

  std::map<std::int64_t, Known> known_;
};

std::string listOf(const std::array<std::int32_t, 3>& sizes) {
  return "[" + std::to_string(sizes[0]) + "," + std::to_string(sizes[1]) + "," + std::to_string(sizes[2]) + "]";
}

class ProcessWriter {
 public:
  /// `index` keeps the correlation ids of different processes apart.
  ProcessWriter(const Recording& recording, std::size_t index, Devices& devices, EventWriter& out)
      : recording_(recording),
        devices_(devices),
        out_(out),
        launches_(linkLaunches(recording)),
        pid_(recording.header.pid + (recording.header.pid < kMaxDevices ? kBeyondProcessIds : 0)),
        correlationOffset_(static_cast<std::int64_t>(index) << 32U) {}

  void write() {
    out_.metadata("process_name", {pid_, 0}, recording_.header.program.data());
    for (const Range& range : recording_.ranges) write(range);
    for (const ApiCall& call : recording_.calls) write(call);
    for (const GpuWork& gpu : recording_.work) {
      if (gpu.kind != Kind::Sync) deviceOfContext_[gpu.work.context] = gpu.work.device;
    }
    for (const GpuWork& gpu : recording_.work) write(gpu);
  }

 private:
  TrackId threadTrack(std::uint32_t thread) {
    if (namedThreads_.insert(thread).second) {
      const auto name = recording_.threadNames.find(thread);
      const bool named = name != recording_.threadNames.end() && !name->second.empty();
      out_.metadata("thread_name", {pid_, thread},
                    "thread " + std::to_string(thread) + (named ? " (" + name->second + ")" : ""));
    }
    return {pid_, thread};
  }

  TrackId streamTrack(std::uint32_t ordinal, std::uint32_t streamId) {
    auto use = uses_.find(ordinal);
    if (use == uses_.end()) {
      const auto found = recording_.devices.find(ordinal);
      const DeviceName device = found != recording_.devices.end() ? found->second : DeviceName();
      use = uses_.emplace(ordinal, devices_.addUser(ordinal, device.uuid)).first;
      const std::string label = "GPU " + std::to_string(use->second.number);
      out_.metadata("process_name", {use->second.number, 0},
                    device.name.empty() ? label : label + " (" + std::string(device.name) + ")");
    }
    const auto stream = static_cast<std::int32_t>(streamId);  // -1 where a whole context is synchronised
    const TrackId track{use->second.number, stream + use->second.streamOffset};
    if (namedStreams_.emplace(ordinal, streamId).second) {
      const std::string owner = use->second.streamOffset > 0 ? " of " + std::to_string(recording_.header.pid) : "";
      out_.metadata("thread_name", track, (stream < 0 ? "all streams" : "stream " + std::to_string(stream)) + owner);
    }
    return track;
  }

  void write(const Range& range) {
    const RangeLabel& label = range.label;
    out_.slice(label.isOperator ? "cpu_op" : "user_annotation", label.name, threadTrack(range.thread), range.start,
               range.end);
    out_.text("domain", range.domain);
    if (label.isOperator) out_.json("Input Dims", label.sizes);
    if (label.sequence >= 0) out_.number("Sequence number", label.sequence);
  }

  void write(const ApiCall& api) {
    out_.slice(api.kind == Kind::RuntimeCall ? "cuda_runtime" : "cuda_driver", recording_.name(api.call.name),
               threadTrack(api.call.thread), api.start, api.call.end);
    out_.number("correlation", correlationOffset_ + api.correlation);
  }

  void write(const GpuWork& gpu) {
    const Work& work = gpu.work;
    const bool sync = gpu.kind == Kind::Sync;
    if (sync && !deviceOfContext_.contains(work.context)) return;  // nothing was waited for; the call itself is shown
    const TrackId track = streamTrack(sync ? deviceOfContext_[work.context] : work.device, work.stream);
    auto launch = launches_.find(gpu.correlation);
    if (launch == launches_.end() && work.runtimeCorrelation != 0) launch = launches_.find(work.runtimeCorrelation);
    const std::int64_t correlation = correlationOffset_ + (launch != launches_.end() ? launch->first : gpu.correlation);

    const char* category = sync                       ? "cuda_sync"
                           : gpu.kind == Kind::Kernel ? "kernel"
                           : gpu.kind == Kind::Copy   ? "gpu_memcpy"
                                                      : "gpu_memset";
    out_.slice(category, recording_.name(work.name), track, gpu.start, work.end);
    out_.number("device", track.process);
    out_.number("stream", track.thread);
    out_.number("correlation", correlation);
    if (sync) return;
    writeDetails(gpu);
    if (launch == launches_.end()) return;
    out_.text("operator", launch->second.op);
    out_.text("module", launch->second.module);
    const ApiCall& call = *launch->second.call;
    if (arrows_.insert(launch->first).second) out_.arrow(true, correlation, {pid_, call.call.thread}, call.start);
    out_.arrow(false, correlation, track, gpu.start);
  }

  void writeDetails(const GpuWork& gpu) {
    const Work& work = gpu.work;
    if (gpu.kind == Kind::Kernel) {
      out_.json("grid", listOf(work.grid));
      out_.json("block", listOf(work.block));
      out_.number("registers per thread", work.registers);
    }
    out_.json(gpu.kind == Kind::Kernel ? "shared memory" : "bytes", std::to_string(work.bytes));
    if (work.graph == 0) return;
    out_.number("graph id", work.graph);
    out_.json("graph node id", std::to_string(work.graphNode));
  }

  const Recording& recording_;
  Devices& devices_;
  EventWriter& out_;
  const std::unordered_map<std::uint32_t, Launch> launches_;
  const std::int64_t pid_;
  const std::int64_t correlationOffset_;
  std::map<std::uint32_t, Devices::Use> uses_;
  std::map<std::uint32_t, std::uint32_t> deviceOfContext_;
  std::set<std::uint32_t> namedThreads_;
  std::set<std::pair<std::uint32_t, std::uint32_t>> namedStreams_;
  std::unordered_set<std::uint32_t> arrows_;
};

std::vector<std::string> noticesOf(const Recording& recording) {
  constexpr const char* kCauses[kLossCount] = {
      "CUPTI dropped, for lack of buffer space", "came faster than they could be written",
      "had no valid time, and are left out", "could not be written, for lack of disk space"};
  std::vector<std::string> notices(recording.notices.begin(), recording.notices.end());
  for (std::size_t cause = 0; cause < kLossCount; ++cause) {
    if (const std::uint64_t count = recording.header.losses[cause]) {
      notices.push_back(std::string("Records that ") + kCauses[cause] + ": " + std::to_string(count) + ".");
    }
  }
  if (recording.header.gpu == GpuState::Attached) {
    notices.emplace_back("It did not end in order, so its last GPU work may be missing.");
  }
  if (recording.damaged) notices.emplace_back("Its recording is cut or damaged. What is whole is shown.");
  for (std::string& notice : notices) notice.insert(0, "Process " + std::to_string(recording.header.pid) + ": ");
  return notices;
}

}  // namespace

TraceTally writeChromeTrace(const std::filesystem::path& folder, const TextSink& sink) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == kSpoolExtension) files.insert(entry.path());
  }
  TraceTally tally;
  Devices devices;
  EventWriter out(sink);
  for (const std::filesystem::path& file : files) {
    const auto recording = readRecording(file);
    if (!recording) {
      tally.notices.push_back("One process's recording, " + file.filename().string() + ", cannot be read.");
      continue;
    }
    ProcessWriter(*recording, tally.processes++, devices, out).write();
    tally.ranges += recording->ranges.size();
    tally.calls += recording->calls.size();
    for (const GpuWork& gpu : recording->work) tally.kernels += gpu.kind == Kind::Kernel ? 1 : 0;
    tally.tracedGpu |= recording->header.gpu != GpuState::Off;
    for (std::string& notice : noticesOf(*recording)) tally.notices.push_back(std::move(notice));
  }
  for (const std::string& notice : tally.notices) out.metadata("tunebench_notice", {}, notice);
  out.finish();
  return tally;
}

}  // namespace tb::collector
