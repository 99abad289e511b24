#include "core/trace/analysis/diff.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/units.h"

namespace tb {
namespace {

using SideOf = DiffRow::Side DiffRow::*;

/// The divisor that turns a sum over the summary's scope into a mean per step and rank.
double partsOf(const TraceSummary& summary) {
  return summary.scope.stepCount() *
         static_cast<double>(std::max<std::size_t>({1, summary.devices.size(), summary.ranks.size()}));
}

/// A kernel's name without Inductor's serial number, which shifts whenever a kernel is added before it.
std::string stableName(const Total& total) {
  const std::string& name = total.shortName;
  const std::size_t last = name.find_last_not_of("0123456789");
  const bool numbered = (name.starts_with("triton_") || name.starts_with("cpp_fused")) && name[last] == '_';
  return numbered ? name.substr(0, last) : name;
}

class RowMatcher {
 public:
  DiffRow::Side& sideOf(const std::string& name, std::optional<WorkClass> work, SideOf side) {
    const auto [found, isNew] = indices_.try_emplace(name, rows_.size());
    if (isNew) rows_.push_back({name, work});
    (rows_[found->second].*side).present = true;
    return rows_[found->second].*side;
  }

  void add(const std::vector<Total>& totals, double parts, SideOf which, Nanoseconds Total::* time,
           Nanoseconds Total::* hostTime) {
    for (const Total& total : totals) {
      DiffRow::Side& side = sideOf(stableName(total), total.work, which);
      side.count += static_cast<double>(total.count) / parts;
      side.time += static_cast<double>(total.*time) / parts;
      side.hostTime += static_cast<double>(total.*hostTime) / parts;
      if (side.longest == kNoSlice) side.longest = total.longest;
    }
  }

  std::vector<DiffRow> finish() {
    const auto size = [](const DiffRow& row) {
      return std::pair(std::abs(row.change()), std::abs(row.after.hostTime - row.before.hostTime));
    };
    std::ranges::stable_sort(rows_, std::greater(), size);
    return std::move(rows_);
  }

 private:
  std::vector<DiffRow> rows_;
  std::unordered_map<std::string, std::size_t> indices_;
};

void addClasses(RowMatcher& rows, const TraceSummary& summary, SideOf which) {
  const TimeSplit& split = summary.typical.split;
  for (const Total& total : summary.classes) {
    DiffRow::Side& side = rows.sideOf(std::string(nameOf(total.work)), total.work, which);
    side.count += static_cast<double>(total.count) / partsOf(summary);
    if (side.longest == kNoSlice) side.longest = total.longest;
  }
  for (std::size_t index = 0; index < kWorkClasses; ++index) {
    const auto work = static_cast<WorkClass>(index);
    if (split[work] > 0) rows.sideOf(std::string(nameOf(work)), work, which).time = split[work];
  }
  if (split.total() > 0) rows.sideOf(std::string(split.idleName()), {}, which).time = split.idle;
}

/// Adds a "(no operator)" row, so that a replayed graph, which runs no operators, does not seem to lose its work.
void addUnowned(RowMatcher& operators, const TraceSummary& summary, SideOf which) {
  Nanoseconds time = 0;
  for (const Total& kernel : summary.kernels) time += kernel.total;
  for (const Total& operation : summary.operators) time -= operation.gpuSelf;
  if (time > 0) operators.sideOf("(no operator)", {}, which).time = static_cast<double>(time) / partsOf(summary);
}

std::string formatMean(double count) {
  return formatExactCount(std::llround(count));
}

/// The classes that may explain a change. Fused and unfused work are merged where fusion moved time between them.
std::vector<DiffRow> causesOf(const TraceDiff& diff) {
  using enum WorkClass;
  const auto isFusible = [](const DiffRow& row) { return row.work && (isUnfused(*row.work) || row.work == Other); };
  double unfusedChange = 0;
  for (const DiffRow& row : diff.classes) unfusedChange += isFusible(row) ? row.change() : 0;
  const bool fuses = (diff.after[Fused] - diff.before[Fused]) * unfusedChange < 0;
  std::vector<DiffRow> causes;
  DiffRow fusion{diff.onGpu() ? "fused and unfused kernels" : "fused and unfused operators", Fused};
  for (const DiffRow& row : diff.classes) {
    if (!fuses || (row.work != Fused && !isFusible(row))) {
      causes.push_back(row);
      continue;
    }
    for (const SideOf side : {&DiffRow::before, &DiffRow::after}) {
      (fusion.*side).count += (row.*side).count;
      (fusion.*side).time += (row.*side).time;
    }
  }
  if (fuses) causes.push_back(fusion);
  std::ranges::stable_sort(causes, std::greater(), [](const DiffRow& row) { return std::abs(row.change()); });
  return causes;
}

std::string describeChange(const TraceDiff& diff, const TraceSummary& before, const TraceSummary& after) {
  constexpr std::size_t kMaxCauses = 3;
  constexpr double kNegligible = 0.002;  // of the longer step
  const double longer = std::max(diff.before.total(), diff.after.total());
  if (std::min(diff.before.total(), diff.after.total()) <= 0)
    return "At least one trace has no operators or GPU activities to compare.";
  const double change = diff.after.total() - diff.before.total();
  const bool stepped = before.scope.kind == Scope::Kind::Steps && after.scope.kind == Scope::Kind::Steps;
  const std::string subject = stepped ? "A traced step" : "The traced work";
  const std::string verdict = std::abs(change) < kNegligible * longer
                                  ? fmt::format("{} takes {} in both", subject, formatDuration(diff.after.total()))
                                  : fmt::format("{} is {} {} ({} → {})", subject, formatDuration(std::abs(change)),
                                                change < 0 ? "shorter" : "longer", formatDuration(diff.before.total()),
                                                formatDuration(diff.after.total()));
  Words parts;
  const std::vector<DiffRow> causes = causesOf(diff);
  for (const DiffRow& cause : causes) {
    const double size = std::abs(cause.change());
    if (parts.size() == kMaxCauses || size < kNegligible * longer || size < std::abs(causes.front().change()) / 10)
      break;
    const bool isGpuIdle = !cause.work && diff.onGpu();
    const double from =
        isGpuIdle ? static_cast<double>(before.launches.all.count) / partsOf(before) : cause.before.count;
    const double to = isGpuIdle ? static_cast<double>(after.launches.all.count) / partsOf(after) : cause.after.count;
    // One matrix product is several nested operators, so on a CPU only fusion's count says anything.
    const bool countsDiffer = (diff.onGpu() || cause.work == WorkClass::Fused) &&
                              std::abs(to - from) > std::max(0.5, 0.1 * std::max(from, to));
    parts.push_back(
        (cause.work == WorkClass::Cpu ? "framework" : cause.name) + " " + formatChange(cause.change()) +
        (countsDiffer ? fmt::format(" ({} → {} {})", formatMean(from), formatMean(to), isGpuIdle ? "launches" : "calls")
                      : ""));
  }
  return verdict + (parts.empty() ? "" : ": " + join(parts, ", ")) + ".";
}

}  // namespace

std::string formatChange(double nanoseconds) {
  return (nanoseconds < 0 ? "−" : "+") + formatDuration(std::abs(nanoseconds));
}

TraceDiff diffOf(const TraceSummary& before, const TraceSummary& after) {
  TraceDiff diff;
  diff.before = before.typical.split;
  diff.after = after.typical.split;
  RowMatcher classes, kernels, operators, modules;
  for (const auto& [summary, side] : {std::pair(&before, &DiffRow::before), std::pair(&after, &DiffRow::after)}) {
    const double parts = partsOf(*summary);
    addClasses(classes, *summary, side);
    kernels.add(summary->kernels, parts, side, &Total::total, &Total::gpuSelf);
    operators.add(summary->operators, parts, side, diff.onGpu() ? &Total::gpuSelf : &Total::self, &Total::self);
    modules.add(summary->modules, parts, side, diff.onGpu() ? &Total::gpuTotal : &Total::total, &Total::total);
    if (diff.onGpu()) addUnowned(operators, *summary, side);
  }
  diff.classes = classes.finish();
  diff.kernels = kernels.finish();
  diff.operators = operators.finish();
  if (!before.modules.empty() && !after.modules.empty()) diff.modules = modules.finish();  // compiled code marks none
  diff.sentence = describeChange(diff, before, after);
  if ((before.scope.kind == Scope::Kind::Steps) != (after.scope.kind == Scope::Kind::Steps))
    diff.caveats.emplace_back("Only one of the traces marks steps, so the whole of the other counts as one step.");
  if (diff.before.onGpu != diff.after.onGpu)
    diff.caveats.emplace_back(
        "Only one of the traces has GPU activity, so its kernels are compared with the other's operators.");
  return diff;
}

}  // namespace tb
