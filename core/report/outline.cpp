#include "core/report/outline.h"

#include <fmt/core.h>

#include "core/measure/findings/fact_sheet.h"
#include "core/measure/verdict/eligibility.h"
#include "core/settings/study/rank_rules.h"

namespace tb {
namespace {

Emphasis emphasisOf(const RunResult& result, const CandidateResult& candidate) {
  if (result.winner == candidate.name) return Emphasis::Good;
  if (candidate.status != Status::Ok) return Emphasis::Bad;
  if (whyIneligible(result, candidate)) return Emphasis::Warning;
  return candidate.wasOnlyScreened() ? Emphasis::Muted : Emphasis::Plain;
}

}  // namespace

std::vector<const CandidateResult*> bestFirst(const RunResult& result) {
  std::vector<const CandidateResult*> rows;
  rows.reserve(result.candidates.size());
  for (const CandidateResult& candidate : result.candidates) rows.push_back(&candidate);
  std::ranges::stable_sort(rows, std::greater(), [&](const CandidateResult* one) {
    return std::tuple(result.winner == one->name, one->speedup && !whyIneligible(result, *one), !one->wasOnlyScreened(),
                      one->speedup);
  });
  return rows;
}

Table resultTable(const RunResult& result) {
  const ResultCells cells(result);
  const bool hasRanks = rankCount(result.conditions) > 1;
  const bool compiled =
      std::ranges::any_of(result.candidates, [](const auto& one) { return one.compileSeconds.has_value(); });
  const auto namedCells = [&](const CandidateResult& one) {
    std::vector<std::pair<std::string, std::string>> row{{"Candidate", elided(one.name, 40)}};
    if (hasRanks) row.emplace_back("Mesh", meshText(one.settings));
    row.insert(row.end(), {{"Outcome", outcomeText(result, one)}, {">Median", cells.median(one)}});
    if (result.conditions.generating()) {
      row.insert(row.end(),
                 {{">First token", tokenTimeText(one.firstToken)}, {">Each token", tokenTimeText(one.token)}});
    } else {
      row.emplace_back(">Mean", cells.mean(one));
    }
    row.insert(row.end(), {{">Speed-up", speedupText(one)}, {">95% interval", intervalText(one)}});
    if (compiled)
      row.insert(row.end(),
                 {{">Compile", ResultCells::compileTime(one)}, {">Repaid in", ResultCells::stepsToRepay(one)}});
    row.emplace_back(">Peak memory", cells.memory(one));
    if (hasRanks) row.emplace_back(">Planned", plannedText(cells, one));
    row.insert(row.end(), {{">Tracing", ResultCells::traceOverhead(one)}, {"Outputs", cells.outputs(one)}});
    if (cells.hasEnergy()) row.emplace_back(">Energy", cells.energy(one));
    return row;
  };
  Table table;
  for (const CandidateResult* candidate : bestFirst(result)) {
    Words headings, texts;
    for (auto& [heading, text] : namedCells(*candidate)) {
      headings.push_back(std::move(heading));
      texts.push_back(std::move(text));
    }
    if (table.rows.empty()) table = Table::withHeadings(headings);
    table.addRow(texts, emphasisOf(result, *candidate));
  }
  return table;
}

std::string plannedText(const ResultCells& cells, const CandidateResult& candidate) {
  CandidateResult planned;
  planned.peakMemoryBytes = candidate.plannedMemoryBytes;
  return cells.memory(planned);
}

Table factTable(const CandidateResult& candidate, const Conditions& conditions) {
  Table table = Table::withHeadings({"", "Requested", "Ran"});
  for (const auto& facts : {requestedAgainstRan(candidate), furtherFigures(candidate, conditions)}) {
    for (const Fact& fact : facts) table.addRow({fact.label, fact.requested, fact.found});
  }
  return table;
}

Table sweepTable(const RunResult& result) {
  const bool generates = result.conditions.generating();
  Table table = Table::withHeadings(
      generates ? Words{">Batch size", ">Each token", ">New tokens a second", ">First token", ">Peak memory", ""}
                : Words{">Batch size", ">Median", ">Samples a second", ">Peak memory", ""});
  if (!result.search) return table;
  for (const BatchPoint& point : result.search->sweep) {
    Words row{std::to_string(point.batchSize), formatMilliseconds(point.tokenMs.value_or(point.medianMs)),
              fmt::format("{:.1f}", point.tokensPerSecond.value_or(point.throughput))};
    if (generates) row.push_back(formatMilliseconds(point.firstTokenMs.value_or(0)));
    row.push_back(point.peakMemoryBytes ? formatBytes(static_cast<double>(*point.peakMemoryBytes))
                                        : std::string(kNotMeasured));
    row.emplace_back(point.batchSize == result.search->bestBatchSize ? "best" : "");
    table.addRow(row);
  }
  return table;
}

Table unmodelledTable(const Unmodelled& unmodelled) {
  Table table = Table::withHeadings({"Not modelled", "Changes the step", "Why"});
  for (const UnmodelledKey& one : unmodelled) {
    table.addRow({elided(one.key, 60), one.changesStep ? "yes" : "no", one.why},
                 one.changesStep ? Emphasis::Warning : Emphasis::Plain);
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
