#include "core/trace/analysis/findings/trace_findings.h"

#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/trace/analysis/findings/buffer_broadcasts.h"
#include "core/trace/analysis/findings/critical_path.h"
#include "core/trace/analysis/remedies.h"
#include "core/trace/analysis/roofline/operator_inputs.h"
#include "core/trace/analysis/roofline/roofline.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

/// The share of the time from which a cost is worth a finding.
constexpr double kWorthFinding = 0.01;

class FindingSearch {
 public:
  FindingSearch(const Trace& trace, const TraceSummary& summary)
      : trace_(trace),
        summary_(summary),
        split_(summary.typical.split),
        parts_(summary.typical.scope.stepCount() * static_cast<double>(std::max<std::size_t>(
                                                       1, split_.onGpu ? trace.devices.size() : summary.ranks.size()))),
        remedies_(trace, summary.launches),
        path_(trace, summary) {}

  std::vector<TraceFinding> run() && {
    if (split_.onGpu) {
      addIdleTime();
      addTransfers();
      addAvoidableKernels();
      addKernelsBelowPeak();
    } else if (summary_.bottleneck.code != "unknown") {
      addOperators();
    }
    std::ranges::stable_sort(findings_, std::greater(), &TraceFinding::gain);
    return std::move(findings_);
  }

 private:
  double mean(Nanoseconds sum) const { return static_cast<double>(sum) / parts_; }
  std::string eachStep() const { return summary_.typical.scope.kind == Scope::Kind::Steps ? " a step" : ""; }
  std::string timeOf(double time) const { return formatDuration(time) + eachStep(); }
  /// "474 kernels, 4.20 ms a step".
  std::string amountOf(const WorkOnPath& work, std::string_view noun = "kernel") const {
    const std::int64_t count = std::max<std::int64_t>(1, std::llround(mean(work.count)));
    return fmt::format("{} {}{}, {}", formatExactCount(count), noun, count == 1 ? "" : "s", timeOf(mean(work.total)));
  }

  /// `cost` is the time that the evidence shows, on the critical path or not.
  void add(std::string code, double cost, double gain, SliceIndex slice, const std::string& evidence,
           const Remedy& remedy) {
    if (cost <= 0 || cost < kWorthFinding * split_.total()) return;
    const Remedy& advice = gain > 0 || code == "profiler_overhead" ? remedy : Remedy{"the step does not wait for it"};
    findings_.push_back({std::move(code), fmt::format("{}; {}.", evidence, advice.text), advice.setting,
                         std::clamp(gain, 0.0, split_.total()), slice});
  }

  /// For GPU work. `onHost` is the host's time that would go with it.
  void addWork(std::string code, const WorkOnPath& work, Nanoseconds onHost, std::string evidence,
               const Remedy& remedy) {
    if (2 * work.critical < work.total)
      evidence += work.critical == 0 ? ", none of it on the critical path"
                                     : ", " + formatDuration(mean(work.critical)) + " of it on the critical path";
    if (10 * onHost > work.critical) evidence += ", and " + formatDuration(mean(onHost)) + " on the host";
    add(std::move(code), mean(std::max(work.total, onHost)), mean(work.critical + onHost), work.longest, evidence,
        remedy);
  }

  /// The first activity after a gap, or else the last before it.
  SliceIndex activityAfter(TimeRange gap) const {
    for (const Device& device : trace_.devices) {
      const auto next =
          std::ranges::partition_point(device.activities, [&](SliceIndex one) { return trace_.start[one] < gap.end; });
      if (next != device.activities.end() && (trace_.start[*next] == gap.end || &device == &trace_.devices.back()))
        return *next;
    }
    return trace_.devices.back().activities.back();
  }

  void addIdleTime() {
    if (summary_.launches.activitiesWithoutLaunch > summary_.launches.all.activities) return;
    const IdleTime idle = sumOf(summary_.typical.devices).idle;
    const HostWaits& waits = summary_.hostWaits;
    const auto addWait = [&](const char* code, HostWaits::Cause cause, const std::string& what, const Remedy& remedy,
                             bool saves = true) {
      const double time = mean(cause.time);
      add(code, time, saves ? time : 0, cause.slice, fmt::format("The GPU idles {} {}", timeOf(time), what), remedy);
    };
    addWait("profiler_overhead", waits.profiling, "while the profiler does its own work",
            {"a run without it has no such pause"}, false);
    addWait("compiling", waits.compiling, "while the host compiles", remedies_.forRecompiling());
    addWait("data_loading", waits.loadingData, "waiting for the DataLoader", {"try more workers and pinned memory"});
    addWait("allocation", waits.allocating, "while the host allocates or frees memory",
            {"warm up before tracing, and avoid empty_cache()"});
    addWait("host_syncs", waits.afterSyncs, "after host syncs, chiefly in " + waits.syncingOperator,
            {"keep such values on the GPU"});
    const Nanoseconds explained =
        waits.profiling.time + waits.compiling.time + waits.loadingData.time + waits.allocating.time;
    addWait("host_work", {waits.inLongGaps - explained, activityAfter(waits.longestGap)},
            "in gaps of a millisecond or more, the longest " +
                formatDuration(static_cast<double>(waits.longestGap.length())),
            {"see in the timeline what the host does then"});
    addWait(
        "launch_overhead",
        {idle.kernelWait + idle.hostWait - std::max(waits.inLongGaps, explained), activityAfter(waits.longestShortGap)},
        "in short gaps between kernels", remedies_.forLaunches());
    addWait("dependencies", {idle.other, summary_.launches.all.mostDelayed}, "although its next work is queued",
            {"look for waits on events or other GPUs, or for kernels that the trace lacks"});
  }

  void addTransfers() {
    const BufferBroadcasts broadcasts = findBufferBroadcasts(trace_, summary_.typical.scope);
    const auto isBroadcast = [&](SliceIndex activity) {
      return std::ranges::binary_search(broadcasts.kernels, activity);
    };
    if (!broadcasts.kernels.empty()) {
      const WorkOnPath work = path_.ofActivities(isBroadcast);
      Nanoseconds onHost = 0;
      Nanoseconds onPath = 0;
      for (const auto& [range, kernel] : broadcasts.onHost) {
        onHost += range.length();
        onPath += path_.onHost(range, kernel);
      }
      add("ddp_buffer_broadcast", mean(std::max(work.total, onHost)), mean(work.critical + onPath), work.longest,
          fmt::format("DDP broadcasts the model's buffers before each forward pass: {}, and {} on the host",
                      amountOf(work), formatDuration(mean(onHost))),
          {"unless each rank must have the first one's buffers, pass broadcast_buffers=False"});
    }
    const WorkOnPath collectives = path_.ofActivities([&](SliceIndex activity) {
      return trace_.labelOf(activity).work == WorkClass::Collective && !isBroadcast(activity);
    });
    addWork("communication", collectives, 0,
            "Collectives, with their waits for other ranks, take " + amountOf(collectives),
            {"try a larger batch for each rank, or sharding that communicates less"});
    const WorkOnPath copies = path_.ofLabels([&](const Label& label) {
      return label.kind == SliceKind::Copy && containsAny(trace_.strings[label.name], {"HtoD", "DtoH", "Host"});
    });
    addWork("host_copies", copies, 0, "Copies between the host and the GPU take " + amountOf(copies, "call"),
            {copies.count > 0 && contains(trace_.name(copies.longest), "Pinned")
                 ? "keep data on the GPU, or copy it ahead on another stream"
                 : "keep data on the GPU, or copy from pinned memory on another stream"});
  }

  bool hasFusedOptimizer() const {
    return std::ranges::any_of(trace_.labels, [&](const Label& label) {
      return label.work == WorkClass::Optimizer && label.count > 0 &&
             containsAny(lowered(trace_.strings[label.name]), {"fused", "adam", "adagrad"});
    });
  }

  /// Whether the operator that launched a kernel was given its first input in NHWC.
  bool hasChannelsLast(SliceIndex kernel) const {
    const SliceIndex launch = kernel != kNoSlice ? trace_.parent[kernel] : kNoSlice;
    if (launch == kNoSlice || trace_.parent[launch] == kNoSlice) return false;
    const std::vector<OperatorInput> inputs = inputsIn(trace_.strings[trace_.arguments[trace_.parent[launch]]]);
    return !inputs.empty() && inputs[0].strides.size() > 3 && inputs[0].strides[1] == 1 && inputs[0].strides.back() > 1;
  }

  void addAvoidableKernels() {
    const auto converts = [&](const Label& label) {
      const std::string& name = trace_.strings[label.name];
      return containsAny(name, {"nchwToNhwc", "nhwcToNchw"}) ||
             (label.work == WorkClass::Convolution && name.starts_with("batched_transpose"));
    };
    const WorkOnPath layouts = path_.ofLabels(converts);
    addWork("layout_conversions", layouts, layouts.launching,
            "Layout conversions between NCHW and NHWC take " + amountOf(layouts),
            hasChannelsLast(layouts.longest) ? Remedy{"the input has its channels last, so look at the weights"}
                                             : remedies_.forLayoutConversions());
    const WorkOnPath unfused =
        path_.ofLabels([&](const Label& label) { return isUnfused(label.work) && !converts(label); });
    addWork("unfused_kernels", unfused, unfused.dispatching,
            "Unfused elementwise work, norms, reductions and data movement take " + amountOf(unfused),
            remedies_.forUnfusedWork());
    if (!hasFusedOptimizer()) {
      const WorkOnPath update = path_.ofLabels([](const Label& label) { return label.work == WorkClass::Optimizer; });
      addWork("unfused_optimizer", update, update.dispatching, "The optimizer takes " + amountOf(update),
              remedies_.forOptimizer());
    }
    bool usesTf32 = false;
    const WorkOnPath wide = path_.ofLabels([&](const Label& label) {
      const auto dtype = isProduct(label.work) ? productDtype(trace_.strings[label.name]) : std::nullopt;
      usesTf32 |= dtype == "tf32";
      return dtype == "tf32" || dtype == "float32";
    });
    addWork("float32_products", wide, 0, "Products and convolutions of float32 tensors take " + amountOf(wide),
            remedies_.forFloat32Products(usesTf32));
  }

  void addKernelsBelowPeak() {
    using enum WorkClass;
    const std::vector<RooflineRow> rows = rooflineOf(trace_, summary_.typical.scope);
    for (const auto& [work, code] :
         {std::pair(Matmul, "matmul_below_peak"), std::pair(Attention, "attention_below_peak"),
          std::pair(Convolution, "convolution_below_peak"), std::pair(Fused, "fused_below_peak")}) {
      const RooflineRow* worst = nullptr;
      double time = 0;
      double gain = 0;
      for (const RooflineRow& row : rows) {
        if (row.work != work || !row.gain()) continue;
        if (worst == nullptr) worst = &row;
        time += static_cast<double>(row.time) / parts_;
        gain += *row.gain() / parts_;
      }
      if (worst == nullptr) continue;
      const WorkOnPath onPath = path_.ofLabels([wanted = work](const Label& label) { return label.work == wanted; });
      add(code, gain, std::min(gain, mean(onPath.critical)), worst->longest,
          fmt::format("At {:.0f}% of the GPU's peak, {} {}, and {} {} has most to gain", 100 * (1 - gain / time),
                      subjectFor(work), timeOf(time), worst->operation, elided(worst->shapes, 80)),
          work == Attention ? remedies_.forAttention() : remedies_.forTunableKernels());
    }
  }

  SliceIndex longestOf(const std::function<bool(WorkClass)>& selects) const {
    const auto found = std::ranges::find_if(summary_.classes, selects, &Total::work);
    return found != summary_.classes.end() ? found->longest : kNoSlice;
  }

  /// Without a GPU, all of the main thread's time is on the critical path.
  void addOperators() {
    const auto addTime = [&](const char* code, double time, SliceIndex slice, const std::string& subject,
                             const Remedy& remedy) {
      add(code, time, time, slice, subject + " " + timeOf(time), remedy);
    };
    const SliceIndex inFramework = longestOf([](WorkClass work) { return work == WorkClass::Cpu; });
    const Loading loading = loadingOnCpu(trace_, summary_.typical.scope);
    addTime("data_loading", std::min(loading.time, split_.total()), loading.longest, "The DataLoader takes",
            {"try more workers"});
    addTime("framework_overhead", split_.idle + split_[WorkClass::Cpu] - loading.time,
            inFramework != kNoSlice ? inFramework : longestOf([](WorkClass) { return true; }),
            "Python, the framework and the profiler take", remedies_.forFrameworkOverhead());
    addTime("unfused_kernels", split_.unfused(),
            longestOf([](WorkClass work) { return isUnfused(work) || work == WorkClass::Copy; }),
            "Unfused elementwise work, norms, reductions and copies take", remedies_.forUnfusedWork());
    if (!hasFusedOptimizer())
      addTime("unfused_optimizer", split_[WorkClass::Optimizer],
              longestOf([](WorkClass work) { return work == WorkClass::Optimizer; }), "The optimizer takes",
              remedies_.forOptimizer());
    Nanoseconds wide = 0;
    SliceIndex longest = kNoSlice;
    for (const RooflineRow& row : rooflineOf(trace_, summary_.typical.scope)) {
      if (!isProduct(row.work) || row.dtype != "float32") continue;
      wide += row.time;
      if (longest == kNoSlice) longest = row.longest;
    }
    if (remedies_.gainsFromBfloat16() == false) return;
    Remedy remedy = remedies_.forFloat32Products(false);
    if (!remedies_.gainsFromBfloat16()) remedy.setting.clear();  // the CPU may lack it
    addTime("float32_products", mean(wide), longest, "Products and convolutions of float32 tensors take", remedy);
  }

  const Trace& trace_;
  const TraceSummary& summary_;
  const TimeSplit& split_;
  double parts_;  // steps times GPUs or ranks
  Remedies remedies_;
  CriticalPath path_;
  std::vector<TraceFinding> findings_;
};

}  // namespace

std::vector<TraceFinding> findingsOf(const Trace& trace, const TraceSummary& summary) {
  if (trace.isCutShort) return {};
  return FindingSearch(trace, summary).run();
}

Table findingTable(const Trace& trace, const TraceSummary& summary) {
  using enum TableColumn::Unit;
  Table table{{{"code", "Finding"},
               {"message", ""},
               {"gain_us", "Saves at most", Time},
               {"setting", "Setting", OptionalText},
               {"slice", "", OptionalText},
               {"start_us", "", Time},
               {"end_us", "", Time}},
              {}};
  for (const TraceFinding& finding : findingsOf(trace, summary)) {
    const SliceIndex slice = finding.slice;
    TableRow row{{finding.code, finding.message, finding.gain, finding.setting}, {}, slice};
    if (slice != kNoSlice)
      row.cells.insert(row.cells.end(),
                       {shortName(trace.kind(slice), trace.name(slice)), trace.start[slice], trace.end(slice)});
    row.cells.resize(table.columns.size());
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace tb
