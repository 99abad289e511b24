#include "core/trace/analysis/bottleneck.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/trace/analysis/memory/allocations.h"
#include "core/trace/analysis/remedies.h"
#include "core/trace/analysis/roofline/roofline.h"
#include "core/trace/analysis/summary.h"

namespace tb {
namespace {

/// The fraction of the time at which idling, communication or copying counts as the bottleneck instead of compute.
constexpr double kWorthNaming = 0.25;

/// Builds a Bottleneck. `kind` is its title, such as "Launch-bound".
Bottleneck verdict(std::string_view kind, const std::string& evidence, const Remedy& remedy) {
  const std::string setting = remedy.setting.empty() ? "" : " (" + remedy.setting + ")";
  return {replaced(lowered(kind), '-', '_'), fmt::format("{}: {}; {}{}.", kind, evidence, remedy.text, setting),
          remedy.setting};
}

/// A verdict on a device that is kept busy. These share one code, whatever limits the kernels.
Bottleneck busyVerdict(std::string_view kind, const std::string& evidence, const Remedy& remedy) {
  Bottleneck bottleneck = verdict(kind, evidence, remedy);
  bottleneck.code = "compute_bound";
  return bottleneck;
}

class Judge {
 public:
  Judge(const Trace& trace, const TraceSummary& summary)
      : trace_(trace), summary_(summary), typical_(summary.typical), remedies_(trace, summary.launches) {}

  Bottleneck judge() const {
    const TimeSplit& split = typical_.split;
    if (const Counter* memory = fullestMemory(trace_); memory != nullptr && !memory->origins.empty())
      return {"unknown", fmt::format("An allocator snapshot, with a peak of {} allocated.", formatBytes(memory->peak)),
              ""};
    if (split.total() - split.idle <= 0 && (!split.onGpu || split.idle <= 0))
      return {"unknown", "There are no operators or GPU activities here to judge by.", ""};
    if (trace_.isCutShort)
      return {"unknown",
              "Part of the file is missing, so idle time may be lost events and the bottleneck cannot be determined.",
              ""};
    if (!split.onGpu) return onCpu();
    const GpuTime time = sumOf(typical_.devices);
    const double worst = std::max({split.idle, split[WorkClass::Collective], split[WorkClass::Copy]});
    if (worst < kWorthNaming * split.total()) return byClass();
    if (worst == split.idle) return idling(time);
    if (worst == split[WorkClass::Collective]) return communicating();
    return verdict("Copy-bound", fmt::format("the GPU only copies memory for {}", portion(worst)),
                   {"keep data on the GPU, or copy from pinned memory on another stream"});
  }

 private:
  /// Formats a time as a share of the scope: "61% of the step".
  std::string portion(double time) const {
    const Scope::Kind kind = typical_.scope.kind;
    return fmt::format("{:.0f}% of the {}", 100 * time / typical_.split.total(),
                       kind == Scope::Kind::Steps   ? "step"
                       : kind == Scope::Kind::Range ? "range"
                                                    : "time");
  }
  std::string portionOfSum(Nanoseconds overAll) const {
    return portion(static_cast<double>(overAll) / typical_.scope.stepCount() /
                   static_cast<double>(typical_.devices.size()));
  }

  Bottleneck idling(const GpuTime& time) const {
    const IdleTime& idle = time.idle;
    if (summary_.launches.activitiesWithoutLaunch > summary_.launches.all.activities) {
      return {"unknown",
              fmt::format(
                  "The GPU idles {}, but without its launches the cause cannot be determined; record API calls too.",
                  portionOfSum(idle.total())),
              ""};
    }
    if (idle.other > std::max(idle.hostWait, idle.kernelWait)) {
      return verdict("Dependency-bound",
                     fmt::format("the GPU idles {} although its next work is queued", portionOfSum(idle.other)),
                     {"look for waits on events or other GPUs, or for kernels that the trace lacks"});
    }
    if (idle.kernelWait > idle.hostWait) {
      return verdict(
          "Launch-bound",
          fmt::format("the GPU idles {} in short gaps between queued kernels", portionOfSum(idle.kernelWait)),
          remedies_.forLaunches());
    }
    const HostWaits& waits = summary_.hostWaits;
    const auto explains = [&](Nanoseconds part) { return 2 * part >= idle.hostWait; };
    const auto during = [&](Nanoseconds part, std::string_view what) {
      return fmt::format("the GPU idles {} {}", portionOfSum(part), what);
    };
    if (explains(waits.profiling.time))
      return verdict("Overhead-bound", during(waits.profiling.time, "while the profiler does its own work"),
                     {"record less, or judge a range without such a pause"});
    if (explains(waits.compiling.time))
      return verdict("Compile-bound", during(waits.compiling.time, "while the host compiles"),
                     remedies_.forRecompiling());
    if (explains(waits.loadingData.time))
      return verdict("Input-bound", during(waits.loadingData.time, "waiting for the DataLoader"),
                     {"try more workers and pinned memory"});
    if (explains(waits.allocating.time))
      return verdict("Allocation-bound", during(waits.allocating.time, "while the host allocates or frees memory"),
                     {"warm up before tracing, and avoid empty_cache()"});
    if (explains(waits.afterSyncs.time))
      return verdict("Sync-bound",
                     during(waits.afterSyncs.time, "after host syncs, chiefly in " + waits.syncingOperator),
                     {"keep such values on the GPU"});
    if (explains(waits.inLongGaps) || remedies_.usesGraphs()) {
      return verdict("Host-bound",
                     during(idle.hostWait, fmt::format("waiting for the host, the longest for {} from {}",
                                                       formatDuration(static_cast<double>(waits.longestGap.length())),
                                                       formatDuration(static_cast<double>(waits.longestGap.begin)))),
                     {"see in the timeline what the host does then"});
    }
    return verdict("Launch-bound", during(idle.hostWait, "waiting for the host"), remedies_.forLaunches());
  }

  Bottleneck communicating() const {
    std::string evidence =
        fmt::format("the GPU only runs collectives for {}", portion(typical_.split[WorkClass::Collective]));
    if (!summary_.ranks.empty()) evidence += ", and " + summary_.ranks.front().name + " is the slowest";
    return verdict("Communication-bound", evidence,
                   {"try a larger batch for each rank, or sharding that communicates less"});
  }

  /// The time of the class's kernels whose names say that they take 32-bit inputs.
  Nanoseconds timeOfFloat32Kernels(WorkClass work) const {
    Nanoseconds time = 0;
    for (const Total& kernel : summary_.kernels) {
      const auto dtype = kernel.work == work ? productDtype(kernel.name) : std::nullopt;
      if (dtype == "float32" || dtype == "tf32") time += kernel.self;
    }
    return time;
  }

  Bottleneck byClass() const {
    using enum WorkClass;
    const TimeSplit& split = typical_.split;
    // Elementwise stands for all that is unfused. On a CPU, copies are operators like any other.
    constexpr WorkClass kComputing[] = {Matmul, Attention, Convolution, Fused, Elementwise, Optimizer, Other, Unknown};
    const auto timeOf = [&](WorkClass work) { return work == Elementwise ? split.unfused() : split[work]; };
    const WorkClass work = std::ranges::max(kComputing, {}, timeOf);
    const std::string share = portion(timeOf(work));
    const std::string_view noun = split.onGpu ? "kernels" : "operators";
    switch (work) {
      case Unknown:
        return {"unknown",
                fmt::format("The GPU is busy for {}, in graphs whose kernels were not recorded, so the kind of work is "
                            "unknown.",
                            portion(split.total() - split.idle)),
                ""};
      case Elementwise:
        return busyVerdict("Bandwidth-bound", fmt::format("unfused {} take {}", noun, share),
                           remedies_.forUnfusedWork());
      case Optimizer:
        return busyVerdict("Bandwidth-bound", "the optimizer takes " + share, {"try a larger batch for each update"});
      case Other:
        return busyVerdict("Kernel-bound", fmt::format("{} of no known class take {}", noun, share),
                           {fmt::format("see which in the table of {}", noun)});
      case Fused: return busyVerdict("Kernel-bound", "fused kernels take " + share, remedies_.forTunableKernels());
      default: return byProducts(work, share);
    }
  }

  /// Only their shapes tell whether products are limited by computing or, like a decoder's, by reading weights.
  Bottleneck byProducts(WorkClass work, const std::string& share) const {
    Nanoseconds computing = 0;
    Nanoseconds moving = 0;
    Nanoseconds inFloat32 = 0;
    for (const RooflineRow& row : rooflineOf(trace_, summary_.scope)) {
      if (row.work != work) continue;
      if (row.bound() != Bound::Unknown) (row.bound() == Bound::Compute ? computing : moving) += row.time;
      if (row.dtype == "float32" || row.dtype == "tf32") inFloat32 += row.time;
    }
    const auto own = std::ranges::find(summary_.classes, work, &Total::work);
    const auto isMost = [&](Nanoseconds time) { return own != summary_.classes.end() && 2 * time > own->self; };
    const char* kind = isMost(computing) ? "Compute-bound" : isMost(moving) ? "Bandwidth-bound" : "Kernel-bound";
    const std::string evidence = fmt::format("{} {}", subjectFor(work), share);
    if (isMost(std::max(inFloat32, timeOfFloat32Kernels(work))))
      return busyVerdict(kind, evidence + ", mostly in float32", remedies_.forFloat32Products(true));
    if (isMost(moving)) return busyVerdict(kind, evidence, {"try a larger batch, or a narrower dtype"});
    return busyVerdict(kind, evidence,
                       work == WorkClass::Attention ? remedies_.forAttention() : remedies_.forTunableKernels());
  }

  Bottleneck onCpu() const {
    const TimeSplit& split = typical_.split;
    if (launchesKernels(trace_))
      return {"unknown",
              "Kernels were launched but not recorded, so the bottleneck cannot be determined; record GPU activity.",
              ""};
    const auto isAccelerator = [](const auto& process) {
      return contains(process.name, "Ascend Hardware") || contains(process.name, "/device:TPU");
    };
    if (std::ranges::any_of(trace_.processes, isAccelerator))
      return {"unknown", "The work ran on an accelerator that is not analysed, so the bottleneck cannot be determined.",
              ""};
    const double overhead = split.idle + split[WorkClass::Cpu];
    const double loading = loadingOnCpu(trace_, typical_.scope).time;
    if (loading >= std::max(kWorthNaming * split.total(), overhead - loading))
      return verdict("Input-bound", "the DataLoader takes " + portion(loading), {"try more workers"});
    if (2 * overhead < split.total()) return byClass();
    return verdict("Overhead-bound",
                   fmt::format("Python and the framework take {}, the profiler's own cost included", portion(overhead)),
                   remedies_.forFrameworkOverhead());
  }

  const Trace& trace_;
  const TraceSummary& summary_;
  const TypicalTime& typical_;
  Remedies remedies_;
};

}  // namespace

Bottleneck findBottleneck(const Trace& trace, const TraceSummary& summary) {
  return Judge(trace, summary).judge();
}

}  // namespace tb
