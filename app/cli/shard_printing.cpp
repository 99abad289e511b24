#include <fmt/core.h>

#include "app/cli/shard.h"
#include "app/cli/terminal.h"
#include "core/base/units.h"
#include "core/sharding/wording.h"

namespace tb::cli {
namespace {

using namespace sharding;

void printParts(const std::string& heading, const std::vector<Part>& parts) {
  Table table({heading, ">", ""});
  for (const Part& part : parts) {
    if (part.bytes != 0)
      table.addRow({part.name, part.bytes ? formatBytes(*part.bytes) : std::string(kNotMeasured),
                    part.estimated && part.bytes ? "estimated" : ""});
  }
  printLine();
  table.print();
}

void printParameters(const sharding::Plan& plan) {
  constexpr std::size_t kMostRows = 60;
  const std::vector<ParameterGroup> groups = groupParameters(plan);
  Table table({"Parameter", ">Count", "Shape", ">Rule", "Split over", "Shard", ">Size"});
  for (std::size_t row = 0; row < std::min(groups.size(), kMostRows); ++row) {
    const ParameterGroup& group = groups[row];
    const Shard& shard = plan.shards[group.first];
    table.addRow(
        {elided(group.path, 70), std::to_string(group.count), shapeText(plan.request.model->weights[group.first].shape),
         shard.rule == kNoRule ? std::string(kNotMeasured) : std::to_string(shard.rule), specText(shard.spec),
         shapeText(shard.shape), formatBytes(shard.bytes)},
        shard.leftWhole ? Style::Warning : Style::Plain);
  }
  printLine();
  table.print();
  if (groups.size() > kMostRows)
    printLine(fmt::format("  {} more; --json has them all.", groups.size() - kMostRows), Style::Muted);
}

void printRanking(const sharding::Plan& plan) {
  printLine(rankingText(plan), Style::Strong);
  if (!plan.ranking || plan.ranking->best.empty()) return;
  Table table({"Mesh", ">Cost", ">Memory", ">Sent", ">Between hosts", ""});
  for (const Estimate& mesh : plan.ranking->best) {
    table.addRow({meshText(plan.names, mesh.dims), costText(mesh), formatBytes(mesh.memory.total()),
                  formatBytes(mesh.traffic.total()), formatBytes(mesh.traffic.betweenHosts), cautionText(mesh)},
                 mesh.dims == plan.dims ? Style::Strong : Style::Plain);
  }
  table.print();
  printLine("  Estimated, for each device and step. A cost of 1× is an even share of the work, with nothing sent.",
            Style::Muted);
}

}  // namespace

void printPlan(const sharding::Plan& plan) {
  if (plan.estimate) {
    printLine(verdictText(plan), plan.fits(*plan.estimate) == false ? Style::Bad : Style::Strong);
    printLine(meshText(plan.names, plan.dims) + " · " + conditionsText(plan), Style::Muted);
    printParts("Memory of a device", partsOf(plan.estimate->memory));
    std::vector<Part> traffic = partsOf(plan.estimate->traffic);
    traffic.push_back({"Of all that, between hosts", plan.estimate->traffic.betweenHosts, true});
    if (plan.estimate->traffic.total() > 0) printParts("Sent by a device in a step", traffic);
    printParameters(plan);
    printLine();
  }
  if (plan.estimate || plan.ranking) printRanking(plan);
}

}  // namespace tb::cli
