#include <fmt/core.h>

#include "core/document/yaml.h"
#include "core/report/outline.h"
#include "core/report/report.h"
#include "core/report/script_outline.h"
#include "core/report/svg_charts.h"
#include "core/report/trace_explanation.h"

namespace tb {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { --surface: #FFF; --raised: #F5F6F8; --line: #D9DDE3; --text: #1B1F27; --muted: #5A6372; --accent: #2457D6;
  --fallback: #8A5A00; --failure: #B3261E; color-scheme: light dark }
@media (prefers-color-scheme: dark) { :root { --surface: #15181D; --raised: #1D2128; --line: #333A45; --text: #E6E9EF;
  --muted: #9BA5B4; --accent: #82A9FF; --fallback: #E8B44A; --failure: #FF8E85 } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--surface); max-width: 60rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1rem; margin: 2rem 0 .5rem } p { margin: .25rem 0 }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { text-align: left; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid var(--line) }
th { font-weight: 500; color: var(--muted) } .number { text-align: right } .wide { overflow-x: auto }
pre { background: var(--raised); padding: .5rem .75rem; border-radius: 6px; overflow-x: auto; font-size: 13px }
details { border-bottom: 1px solid var(--line); padding: .4rem 0 } summary { cursor: pointer }
.finding { border-left: 3px solid var(--line); padding-left: .75rem; margin: .75rem 0 }
.fallback { border-color: var(--fallback) } .failure { border-color: var(--failure) }
svg { font-size: 13px; width: 100% } .plain { fill: var(--text) } .accent { fill: var(--accent) }
.muted { fill: var(--muted); color: var(--muted) } .faint { opacity: .3 } .sheer { opacity: .6 }
.grid { stroke: var(--line) } .front { stroke: var(--accent); fill: none }
</style>
)";

std::string element(std::string_view tag, std::string_view text, std::string_view look = {}) {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, look.empty() ? "" : fmt::format(R"( class="{}")", look),
                     escapedHtml(text));
}

/// The first `most` rows, and the totals.
std::string htmlTable(const Table& table, std::size_t most = -1) {
  if (table.rows.empty()) return {};
  const auto line = [&](std::string_view tag, const auto& textAt) {
    std::string cells;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (table.columns[column].isShown())
        cells += element(tag, textAt(column), table.columns[column].alignsRight() ? "number" : "");
    }
    return "<tr>" + cells + "</tr>\n";
  };
  std::string out =
      R"(<div class="wide"><table>)" + line("th", [&](std::size_t at) { return table.columns[at].heading; });
  const CellFormat format(table);
  const auto add = [&](const TableRow& row) {
    out += line("td", [&](std::size_t at) {
      return table.columns[at].key.empty() ? format(row, at) : elided(format(row, at), 44);
    });
  };
  for (std::size_t row = 0; row < std::min(most, table.rows.size()); ++row) add(table.rows[row]);
  if (table.totals) add(*table.totals);
  out += "</table></div>\n";
  return table.rows.size() > most
             ? out + element("p", fmt::format("The largest {} of {} rows.", most, table.rows.size()), "muted")
             : out;
}

std::string sectionOf(const TraceExplanation& explanation) {
  constexpr std::size_t kRows = 10;
  std::string out = "\n" + element("h2", explanation.heading) + element("p", explanation.sentence) +
                    element("p",
                            fmt::format("From the median step of a traced run of {}, which the profiler slows.",
                                        explanation.candidate),
                            "muted") +
                    htmlTable(explanation.classes);
  if (!explanation.roofline.rows.empty()) {
    const std::string chart = rooflineChart(explanation.roofline);
    out += (chart.empty() ? element("h2", "Roofline") : chart) + htmlTable(explanation.roofline, kRows);
  }
  if (!explanation.memory.rows.empty())
    out += element("h2", "Memory at the step's peak") + htmlTable(explanation.memory, kRows);
  return out;
}

std::string sectionOf(const RunResult& result, const CandidateResult& candidate) {
  const bool open = result.winner == candidate.name || candidate.mainFinding() != nullptr;
  std::string out = fmt::format("<details{}><summary>{} {}</summary>", open ? " open" : "",
                                element("b", candidate.name), element("span", outcomeText(result, candidate), "muted"));
  out += candidate.settings == Settings()
             ? element("p", result.isCommand() ? "The script's own settings" : "PyTorch's defaults", "muted")
             : element("pre", toYaml(candidate.settings.toValue()));
  if (candidate.medianMs) out += htmlTable(factTable(candidate, result.conditions));
  for (const Finding& finding : candidate.findings) {
    out += fmt::format(R"(<div class="finding {}">)", nameOf(finding.weight)) +
           element("p", finding.messageWithPlace()) + element("p", finding.fix, "muted");
    out += (finding.excerpt.empty() ? "" : element("pre", numberedExcerpt(finding))) + "</div>";
  }
  return out + "</details>\n";
}

}  // namespace

std::string htmlReport(const RunResult& result, const ResultFolder* folder) {
  const Headline verdict = headline(result);
  std::string out = kHead + element("title", verdict.title) + "\n<body>" + element("h1", verdict.title) +
                    element("p", verdict.detail);
  out += element("p", join(verdict.notes, " "), "muted");
  out += htmlTable(resultTable(result)) + htmlTable(sweepTable(result)) + sweepChart(result) +
         htmlTable(stepPartsTable(result)) + sampleChart(result) + frontChart(result);
  if (const auto explanation = folder != nullptr ? explainByTraces(result, *folder) : std::nullopt)
    out += sectionOf(*explanation);
  out += htmlTable(unmodelledTable(unmodelledIn(result.conditions)));
  if (!result.script.isNull())
    out += "\n<h2>The script</h2>\n" + element("p", join(describeScript(result.script), " ")) +
           htmlTable(scriptModelTable(result.script));
  out += "\n<h2>Candidates</h2>\n";
  for (const CandidateResult* candidate : bestFirst(result)) out += sectionOf(result, *candidate);
  return out + "<br>" +
         element("p", fmt::format("Measured with tunebench: {} · {}", result.describe(), result.startedAt), "muted") +
         "\n</body></html>\n";
}

}  // namespace tb
