#include <fmt/core.h>

#include "core/document/yaml.h"
#include "core/report/outline.h"
#include "core/report/report.h"
#include "core/report/script_outline.h"

namespace tb {
namespace {

/// Escapes text into one line that cannot become markup, a link or a mention.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    if (contains("\\`*_[]<>|#&~$!", {&c, 1})) out += '\\';
    out += c;
    if (c == '@') out += "&#8203;";
  }
  return out;
}

std::string fenced(std::string_view text, std::string_view language) {
  std::string fence = "```";
  while (contains(text, fence)) fence += '`';
  return fmt::format("{0}{1}\n{2}{3}{0}\n\n", fence, language, text, text.ends_with('\n') ? "" : "\n");
}

std::string markdownTable(const Table& table) {
  Words headings, rules;
  for (const TableColumn& column : table.columns) {
    headings.push_back(column.heading);
    rules.emplace_back(column.alignsRight() ? "--:" : "---");
  }
  std::string out = fmt::format("| {} |\n| {} |\n", join(headings, " | "), join(rules, " | "));
  const CellFormat format(table);
  for (const TableRow& row : table.rows) {
    for (std::size_t column = 0; column < row.cells.size(); ++column) out += "| " + escaped(format(row, column)) + " ";
    out += "|\n";
  }
  return out + "\n";
}

}  // namespace

std::string markdownReport(const RunResult& result) {
  const Headline verdict = headline(result);
  std::string out = fmt::format("## {}\n\n{}\n\n", escaped(verdict.title), escaped(verdict.detail));
  if (!verdict.notes.empty()) out += "Note: " + escaped(join(verdict.notes, " ")) + "\n\n";
  out += markdownTable(resultTable(result));
  if (const Table sweep = sweepTable(result); !sweep.rows.empty()) out += markdownTable(sweep);
  if (const Table left = unmodelledTable(unmodelledIn(result.conditions)); !left.rows.empty())
    out += markdownTable(left);
  if (const Table parts = stepPartsTable(result); !parts.rows.empty())
    out += markdownTable(parts) + escaped(join(describeScript(result.script), " ")) + "\n\n";
  if (const CandidateResult* winner = result.find(result.winner.value_or(""))) {
    out += fmt::format("### {}\n\n", escaped(winner->name));
    if (winner->settings != Settings()) out += fenced(toYaml(winner->settings.toValue()), "yaml");
    out += markdownTable(factTable(*winner, result.conditions));
  }
  std::string findings;
  for (const CandidateResult& candidate : result.candidates) {
    for (const Finding& finding : candidate.findings) {
      findings += fmt::format("- **{}**: {}\n", escaped(candidate.name),
                              escaped(trimmed(finding.messageWithPlace() + " " + finding.fix)));
    }
  }
  if (!findings.empty()) out += "### Findings\n\n" + findings + "\n";
  return out + fmt::format("Measured with tunebench: {} · {}\n", escaped(result.describe()), escaped(result.startedAt));
}

}  // namespace tb
