#include <fmt/core.h>

#include "app/cli/input/shard_input.h"
#include "app/cli/output/terminal.h"
#include "core/base/units.h"
#include "core/sharding/wording.h"

namespace tb::cli {
namespace {

using namespace sharding;

void printParts(const std::string& heading, const std::vector<Part>& parts) {
  Table table = Table::withHeadings({heading, ">", ""});
  for (const Part& part : parts) {
    if (part.bytes != 0)
      table.addRow({part.name, part.bytes ? formatBytes(*part.bytes) : std::string(kNotMeasured),
                    part.estimated && part.bytes ? "estimated" : ""});
  }
  printSection(table);
}

void printParameters(const sharding::Plan& plan) {
  constexpr std::size_t kMaxRows = 60;
  const std::vector<ParameterGroup> groups = groupParameters(plan);
  Table table = Table::withHeadings({"Parameter", ">Count", "Shape", ">Rule", "Split over", "Shard", ">Size"});
  for (std::size_t row = 0; row < std::min(groups.size(), kMaxRows); ++row) {
    const ParameterGroup& group = groups[row];
    const Shard& shard = plan.shards[group.first];
    table.addRow(
        {elided(group.path, 70), std::to_string(group.count), shapeText(plan.request.model->weights[group.first].shape),
         shard.rule == kNoRule ? std::string(kNotMeasured) : std::to_string(shard.rule), specText(shard.spec),
         shapeText(shard.shape), formatBytes(shard.bytes)},
        shard.leftWhole ? Emphasis::Warning : Emphasis::Plain);
  }
  if (plan.rules.empty()) {
    constexpr int kRuleColumn = 3;
    table.columns.erase(table.columns.begin() + kRuleColumn);
    for (auto& row : table.rows) row.cells.erase(row.cells.begin() + kRuleColumn);
  }
  printSection(table);
  if (groups.size() > kMaxRows)
    printLine(fmt::format("  {} more; --json has them all.", groups.size() - kMaxRows), Emphasis::Muted);
}

void printRanking(const sharding::Plan& plan) {
  printLine(rankingText(plan), Emphasis::Strong);
  if (!plan.ranking || plan.ranking->best.empty()) return;
  Table table = Table::withHeadings({"Mesh", ">Cost", ">Memory", ">Sent", ">Between hosts", ""});
  for (const Estimate& mesh : plan.ranking->best) {
    table.addRow({meshText(plan.names, mesh.dims), costText(mesh), formatBytes(mesh.memory.total()),
                  formatBytes(mesh.traffic.total()), formatBytes(mesh.traffic.betweenHosts), cautionText(mesh)},
                 mesh.dims == plan.dims ? Emphasis::Strong : Emphasis::Plain);
  }
  printTable(table);
  printLine("  Estimated, for each device and step. A cost of 1× is an even share of the work, with nothing sent.",
            Emphasis::Muted);
}

}  // namespace

void printPlan(const sharding::Plan& plan) {
  if (plan.estimate) {
    printLine(verdictText(plan),
              plan.fits(*plan.estimate) == false || !plan.estimate->runs ? Emphasis::Bad : Emphasis::Strong);
    printLine(meshText(plan.names, plan.dims) + " · " + conditionsText(plan), Emphasis::Muted);
    printLine(frameworkText(plan), Emphasis::Muted);
    printParts("Memory of a device", partsOf(plan.estimate->memory));
    std::vector<Part> traffic = partsOf(plan.estimate->traffic);
    traffic.push_back({"Of all that, between hosts", plan.estimate->traffic.betweenHosts, true});
    if (plan.estimate->traffic.total() > 0) printParts("Sent by a device in a step", traffic);
    printParameters(plan);
    printLine();
  }
  if (!plan.estimate && plan.ranking) printLine(frameworkText(plan), Emphasis::Muted);
  if (plan.estimate || plan.ranking) printRanking(plan);
}

}  // namespace tb::cli
