#include "core/trace/analysis/roofline/roofline.h"

#include <map>
#include <unordered_map>

#include "core/base/text.h"
#include "core/hardware/peaks.h"
#include "core/trace/analysis/launches.h"
#include "core/trace/analysis/names.h"
#include "core/trace/analysis/noted_facts.h"
#include "core/trace/analysis/owners.h"
#include "core/trace/analysis/roofline/operator_cost.h"
#include "core/trace/store/arguments.h"
#include "core/trace/store/sort_runs.h"

namespace tb {
namespace {

/// What a call's GPU work was like.
struct CallWork {
  Nanoseconds time = 0;
  Nanoseconds kernelTime = 0;
  SliceIndex longest = kNoSlice;
  std::string_view kernelDtype;  // that its longest product names
  bool crossesBus = false;       // so the memory's bandwidth is not its limit
};

class RooflineMaker {
 public:
  RooflineMaker(const Trace& trace, const Scope& scope)
      : trace_(trace),
        scope_(scope),
        hasRule_(byLabel(trace,
                         [](SliceKind kind, std::string_view name) -> char {
                           return kind == SliceKind::Operator && hasCostRule(name);
                         })),
        kernelDtypes_(trace.labels.size()),
        hasWork_(trace.size()) {}

  std::vector<RooflineRow> make() && {
    for (const Device& device : trace_.devices) addWorkOf(device);
    addCallsWithoutWork();
    std::ranges::stable_sort(rows_, std::greater(),
                             [](const RooflineRow& row) { return std::pair(row.gain(), row.time); });
    return std::move(rows_);
  }

 private:
  struct Kind {
    std::size_t row;
    OperatorCost cost;
  };

  /// The outermost operator with a rule, which owns all that is inside it; or else `operation` itself.
  SliceIndex callAround(SliceIndex operation) const {
    SliceIndex call = operation;
    for (std::size_t depth = 0; operation != kNoSlice && depth < kDeepestOwner; ++depth) {
      if (hasRule_[trace_.label[operation]] != 0 && trace_.end(operation) >= trace_.end(call)) call = operation;
      operation = trace_.parent[operation];
    }
    return call;
  }

  /// Under autocast an operator holds itself, and only the inner one has the dtype that ran.
  StringId argumentsThatRan(SliceIndex call) const {
    const StringId name = trace_.labelOf(call).name;
    StringId arguments = trace_.arguments[call];
    if (!isProduct(trace_.labelOf(call).work)) return arguments;
    for (const Lane lane : trace_.trackOf(call).lanes) {
      if (lane.first <= call) continue;
      for (const SliceIndex inner : trace_.startingIn(lane, trace_.rangeOf(call)).indices()) {
        if (trace_.labelOf(inner).name == name) arguments = trace_.arguments[inner];
      }
    }
    return arguments;
  }

  void addWorkOf(const Device& device) {
    std::vector<std::pair<SliceIndex, SliceIndex>> work;  // calls and their activities
    work.reserve(device.activities.size());
    for (const SliceIndex activity : device.activities) {
      if (trace_.labelOf(activity).work == WorkClass::Collective) continue;
      const SliceIndex launch = trace_.parent[activity];
      work.emplace_back(launch != kNoSlice ? callAround(trace_.parent[launch]) : kNoSlice, activity);
    }
    sortRuns(work, [](const auto& a, const auto& b) { return a.first < b.first; });
    for (auto first = work.begin(); first != work.end();) {
      const SliceIndex call = first->first;
      CallWork done;
      // A call counts whole, or its rates would be those of a part of its kernels.
      const bool inScope = scope_.includesActivity(trace_, first->second);
      do {
        addActivity(done, first->second);
        ++first;
      } while (first != work.end() && first->first == call && call != kNoSlice);
      if (call != kNoSlice) hasWork_[call] = true;
      if (inScope) addCall(call, done, device.process);
    }
  }

  void addActivity(CallWork& work, SliceIndex activity) {
    const Nanoseconds length = trace_.duration(activity);
    const SliceKind kind = trace_.kind(activity);
    work.time += length;
    work.crossesBus |= kind == SliceKind::Copy && !contains(trace_.name(activity), "DtoD");
    const auto weight = [&](SliceIndex one) {
      return std::pair(trace_.kind(one) == SliceKind::Kernel, trace_.duration(one));
    };
    const bool isLongest = work.longest == kNoSlice || weight(activity) > weight(work.longest);
    if (isLongest) work.longest = activity;
    if (kind != SliceKind::Kernel) return;
    work.kernelTime += length;
    std::optional<std::string_view>& dtype = kernelDtypes_[trace_.label[activity]];
    if (!dtype) dtype = productDtype(trace_.name(activity)).value_or("");
    if (!dtype->empty() && (isLongest || work.kernelDtype.empty())) work.kernelDtype = *dtype;
  }

  /// On a GPU, only products are worth a row without their kernels. On a CPU, the call itself is the work.
  void addCallsWithoutWork() {
    const bool onCpu = trace_.devices.empty() && !launchesKernels(trace_);
    for (const Track& track : trace_.tracks) {
      if (track.kind != SliceKind::Operator) continue;
      for (const SliceIndex call : track.slices.indices()) {
        if (hasRule_[trace_.label[call]] == 0 || (!onCpu && !isProduct(trace_.labelOf(call).work)) || hasWork_[call] ||
            !scope_.includesHostTime(trace_.start[call]) || callAround(call) != call)
          continue;
        addCall(call, onCpu ? CallWork{trace_.duration(call), 0, call, {}} : CallWork(), std::nullopt);
      }
    }
  }

  void addCall(SliceIndex call, const CallWork& work, std::optional<std::size_t> gpu) {
    const auto& [index, cost] = kindOf(call, work, gpu);
    RooflineRow& row = rows_[index];
    row.count += 1;
    row.flops = row.flops && cost.flops ? std::optional(*row.flops + *cost.flops) : std::nullopt;
    row.bytes = row.bytes && cost.bytes ? std::optional(*row.bytes + *cost.bytes) : std::nullopt;
    if (work.longest == kNoSlice) return;
    row.timedFlops += cost.flops.value_or(0);
    row.timedBytes += cost.bytes.value_or(0);
    row.time += work.time;
    row.kernelTime += work.kernelTime > 0 ? work.kernelTime : work.time;
    if (row.longest == kNoSlice || trace_.duration(work.longest) > trace_.duration(row.longest))
      row.longest = work.longest;
  }

  /// The row and the cost that all calls with the same arguments share, worked out once.
  const Kind& kindOf(SliceIndex call, const CallWork& work, std::optional<std::size_t> gpu) {
    const bool hasCall = call != kNoSlice;
    const StringId argumentsId = hasCall ? argumentsThatRan(call) : StringId{};
    const auto [found, isNew] = kinds_.try_emplace(
        {hasCall ? trace_.labelOf(call).name : StringId{}, argumentsId, work.kernelDtype, work.crossesBus, gpu});
    if (!isNew) return found->second;
    const std::string& arguments = trace_.strings[argumentsId];
    RooflineRow row{
        hasCall ? shortName(SliceKind::Operator, trace_.name(call)) : "(no operator)", shapesIn(arguments), {}};
    if (hasCall) row.work = trace_.labelOf(gpu ? work.longest : call).work;
    if (hasCall && isProduct(trace_.labelOf(call).work)) row.work = trace_.labelOf(call).work;
    std::vector<OperatorInput> inputs = inputsIn(arguments);
    // An NVTX label has sizes but no types, which a product's kernel may name.
    if (isProduct(row.work) && findArgument(arguments, "Input type").empty() &&
        !findArgument(arguments, "Input Dims").empty()) {
      for (OperatorInput& input : inputs) input.dtype = work.kernelDtype == "tf32" ? "float32" : work.kernelDtype;
    }
    const auto typed = std::ranges::find_if(inputs, [](const OperatorInput& input) { return !input.dtype.empty(); });
    if (typed != inputs.end()) row.dtype = typed->dtype;
    if (row.dtype == "float32" && work.kernelDtype == "tf32") row.dtype = "tf32";
    if (gpu ? !work.crossesBus : work.longest != kNoSlice) {
      const std::string device = gpu ? trace_.processes[*gpu].name : "";
      const std::string dtype = isProduct(row.work) ? row.dtype : "float32";  // only products run on tensor cores
      const bool isListed = peakBandwidth(device).has_value();
      row.peakFlops = isListed ? peakFlops(device, dtype) : measuredPeak(trace_, dtype);
      row.peakBandwidth = isListed ? peakBandwidth(device) : measuredPeak(trace_, "bandwidth");
    }
    found->second = {rowLike(std::move(row), gpu.has_value()),
                     hasCall ? costOf(trace_.name(call), inputs) : OperatorCost()};
    return found->second;
  }

  /// Rows are apart where their limits are. A call without GPU work joins any row of its shapes.
  std::size_t rowLike(RooflineRow row, bool hasGpuWork) {
    std::vector<std::size_t>& alike = rowsByName_[row.operation + row.shapes];
    for (const std::size_t index : alike) {
      const RooflineRow& other = rows_[index];
      const bool sameLimits = other.peakFlops == row.peakFlops && other.peakBandwidth == row.peakBandwidth;
      if (other.dtype == row.dtype && (sameLimits || !hasGpuWork)) return index;
    }
    rows_.push_back(std::move(row));
    return alike.emplace_back(rows_.size() - 1);
  }

  const Trace& trace_;
  const Scope& scope_;
  std::vector<char> hasRule_;  // both by label
  std::vector<std::optional<std::string_view>> kernelDtypes_;
  std::vector<bool> hasWork_;  // by slice
  std::map<std::tuple<StringId, StringId, std::string_view, bool, std::optional<std::size_t>>, Kind> kinds_;
  std::unordered_map<std::string, std::vector<std::size_t>> rowsByName_;
  std::vector<RooflineRow> rows_;
};

std::optional<double> timeAtPeak(const std::optional<double>& known, double amount, const std::optional<double>& peak) {
  return known && peak ? std::optional(amount / *peak * 1e9) : std::nullopt;
}

}  // namespace

Bound RooflineRow::bound() const {
  const auto computing = timeAtPeak(flops, timedFlops, peakFlops);
  const auto moving = timeAtPeak(bytes, timedBytes, peakBandwidth);
  if (!moving || kernelTime == 0 || (!computing && isProduct(work))) return Bound::Unknown;
  return computing > moving ? Bound::Compute : Bound::Bandwidth;
}

std::optional<double> RooflineRow::leastTime() const {
  const auto computing = timeAtPeak(flops, timedFlops, peakFlops);
  const auto moving = timeAtPeak(bytes, timedBytes, peakBandwidth);
  // The limit that is known must be one that such work can meet.
  if (kernelTime == 0 || !(isProduct(work) ? computing : moving)) return std::nullopt;
  return std::max(computing, moving);
}

std::optional<double> RooflineRow::shareOfPeak() const {
  const auto least = leastTime();
  return least ? std::optional(*least / static_cast<double>(kernelTime)) : std::nullopt;
}

std::optional<double> RooflineRow::gain() const {
  const auto least = leastTime();
  return least ? std::optional(std::max(0.0, static_cast<double>(time) - *least)) : std::nullopt;
}

std::vector<RooflineRow> rooflineOf(const Trace& trace, const Scope& scope) {
  return RooflineMaker(trace, scope).make();
}

}  // namespace tb
