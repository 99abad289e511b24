#include <fmt/core.h>

#include "core/document/yaml.h"
#include "core/report/outline.h"
#include "core/report/report.h"

namespace tb {
namespace {

/// As one line of text that cannot become markup, a link or a mention.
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

std::string tableOf(const TextTable& table) {
  Words headings, rules;
  for (const std::string& heading : table.headings) {
    headings.push_back(heading.substr(heading.starts_with('>') ? 1 : 0));
    rules.emplace_back(heading.starts_with('>') ? "--:" : "---");
  }
  std::string out = fmt::format("| {} |\n| {} |\n", join(headings, " | "), join(rules, " | "));
  for (const Words& row : table.rows) {
    for (const std::string& cell : row) out += "| " + escaped(cell) + " ";
    out += "|\n";
  }
  return out + "\n";
}

}  // namespace

std::string markdownReport(const RunResult& result) {
  const Headline verdict = headline(result);
  std::string out = fmt::format("## {}\n\n{}\n\n", escaped(verdict.title), escaped(verdict.detail));
  if (!verdict.notes.empty()) out += "Note: " + escaped(join(verdict.notes, " ")) + "\n\n";
  out += tableOf(resultTable(result, bestFirst(result)));
  if (const TextTable sweep = sweepTable(result); !sweep.rows.empty()) out += tableOf(sweep);
  if (const CandidateResult* winner = result.find(result.winner.value_or(""))) {
    out += fmt::format("### {}\n\n", escaped(winner->name));
    if (!winner->settings.changedFields().empty()) out += fenced(toYaml(winner->settings.toValue()), "yaml");
    out += tableOf(factTable(*winner));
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
