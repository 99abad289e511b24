#include "core/report/outline.h"

#include <fmt/core.h>

#include "core/settings/rank_rules.h"
#include "core/tuning/fact_sheet.h"

namespace tb {
namespace {

template <typename Cell>
void addColumn(TextTable& table, std::string_view after, const char* heading,
               const std::vector<const CandidateResult*>& candidates, Cell cell) {
  const auto column = std::ranges::find(table.headings, after) - table.headings.begin() + 1;
  table.headings.insert(table.headings.begin() + column, heading);
  for (std::size_t row = 0; row < candidates.size(); ++row)
    table.rows[row].insert(table.rows[row].begin() + column, cell(*candidates[row]));
}

}  // namespace

std::vector<const CandidateResult*> bestFirst(const RunResult& result) {
  std::vector<const CandidateResult*> rows;
  rows.reserve(result.candidates.size());
  for (const CandidateResult& candidate : result.candidates) rows.push_back(&candidate);
  std::ranges::stable_sort(rows, std::greater(), [&](const CandidateResult* one) {
    return std::tuple(result.winner == one->name, one->speedup && !one->fellBack(), !one->wasOnlyScreened(),
                      one->speedup);
  });
  return rows;
}

TextTable resultTable(const RunResult& result, const std::vector<const CandidateResult*>& candidates) {
  const ResultCells cells(result);
  TextTable table{{"Candidate", "Outcome", ">Median", ">Speed-up", ">95% interval", ">Compile", ">Repaid in",
                   ">Peak memory", ">Tracing", "Outputs"}};
  if (cells.hasEnergy()) table.headings.emplace_back(">Energy");
  for (const CandidateResult* candidate : candidates) {
    const CandidateResult& one = *candidate;
    table.rows.push_back({elided(one.name, 40), outcomeText(result, one), cells.median(one), speedupText(one),
                          intervalText(one), ResultCells::compileTime(one), ResultCells::stepsToRepay(one),
                          cells.memory(one), ResultCells::traceOverhead(one), ResultCells::outputs(one)});
    if (cells.hasEnergy()) table.rows.back().push_back(cells.energy(one));
  }
  if (rankCount(result.conditions) == 1) return table;
  addColumn(table, ">Peak memory", ">Planned", candidates, [&](const auto& one) { return plannedText(cells, one); });
  addColumn(table, "Candidate", "Mesh", candidates, [](const auto& one) { return meshText(one.settings); });
  return table;
}

std::string plannedText(const ResultCells& cells, const CandidateResult& candidate) {
  CandidateResult planned;
  planned.peakMemoryBytes = candidate.plannedMemoryBytes;
  return cells.memory(planned);
}

TextTable factTable(const CandidateResult& candidate) {
  TextTable table{{"", "Requested", "Ran"}};
  for (const auto& facts : {requestedAgainstRan(candidate), furtherFigures(candidate)}) {
    for (const Fact& fact : facts) table.rows.push_back({fact.label, fact.requested, fact.found});
  }
  return table;
}

TextTable sweepTable(const RunResult& result) {
  TextTable table{{">Batch size", ">Median", ">Samples a second", ">Peak memory", ""}};
  if (!result.search) return table;
  for (const BatchPoint& point : result.search->sweep) {
    table.rows.push_back(
        {std::to_string(point.batchSize), formatMilliseconds(point.medianMs), fmt::format("{:.1f}", point.throughput),
         point.peakMemoryBytes ? formatBytes(static_cast<double>(*point.peakMemoryBytes)) : std::string(kNotMeasured),
         point.batchSize == result.search->bestBatchSize ? "best" : ""});
  }
  return table;
}

std::string numberedExcerpt(const Finding& finding) {
  Words lines;
  for (const std::string& text : finding.excerpt) {
    const std::int64_t line = finding.excerptLine + std::ssize(lines);
    lines.push_back(fmt::format("{} {:4}  {}", line == finding.line ? ">" : " ", line, text));
  }
  return join(lines, "\n");
}

}  // namespace tb
