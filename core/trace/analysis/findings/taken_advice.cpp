#include "core/trace/analysis/findings/taken_advice.h"

#include "core/base/text.h"
#include "core/document/yaml.h"
#include "core/settings/schema/field_values.h"

namespace tb {
namespace {

bool isTaken(const std::string& setting, const Settings& settings) {
  const Words advice = split(setting, ':');
  return advice.size() == 2 && toYamlLine(settings.valueAt(advice[0])) == trimmed(advice[1]);
}

}  // namespace

std::string withoutAdvice(const std::string& message) {
  return sentence(message.substr(0, message.rfind("; ")));
}

std::string sentenceFor(const Bottleneck& bottleneck, const Settings& settings) {
  return isTaken(bottleneck.setting, settings) ? withoutAdvice(bottleneck.sentence) : bottleneck.sentence;
}

void dropTakenAdvice(Table& findings, const Settings& settings) {
  const auto textOf = [&](TableRow& row, std::string_view key) -> std::string& {
    const auto column = std::ranges::find(findings.columns, key, &TableColumn::key) - findings.columns.begin();
    return row.cells[static_cast<std::size_t>(column)].text;
  };
  for (TableRow& row : findings.rows) {
    if (!isTaken(textOf(row, "setting"), settings)) continue;
    textOf(row, "message") = withoutAdvice(textOf(row, "message"));
    textOf(row, "setting").clear();
  }
}

}  // namespace tb
