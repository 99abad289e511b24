#include "core/report/script_outline.h"

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/report/outline.h"
#include "core/settings/rules/rules.h"

namespace tb {
namespace {

Table emptyPartsTable() {
  return Table::withHeadings({"Where a step goes", ">Data", ">Forward", ">Backward", ">Optimizer", ">Other", ">Step"});
}

void addParts(Table& table, const std::string& name, const Value& partsMs) {
  if (partsMs.isNull()) return;
  Words cells{elided(name, 40)};
  double total = 0;
  for (const char* part : kStepParts) {
    const double ms = partsMs[part].number().value_or(0);
    cells.push_back(ms > 0 ? formatMilliseconds(ms) : std::string(kNotMeasured));
    total += ms;
  }
  cells.push_back(formatMilliseconds(total));
  table.addRow(cells);
}

}  // namespace

Words describeScript(const Value& script) {
  if (script.isNull()) return {};
  const std::string& marker = script["step"].text();
  const auto isMarker = [&](const Value& model) { return model["name"].text() == marker; };
  const Words optimizers = script["optimizers"].texts();
  const Words own = readCanonicalSettings(script["settings"]).differencesFrom({});
  return {
      std::ranges::any_of(script["models"].items(), isMarker)
          ? fmt::format("A step goes from one call of {} to the next.", marker)
      : optimizers.size() == 1 ? fmt::format("A step ends with each update by {}.", optimizers.front())
                               : fmt::format("A step has updates by {} optimizers ({}), and ends with that of {}.",
                                             optimizers.size(), join(optimizers, ", "), marker),
      own.empty() ? "The script has no settings of its own." : "The script's own settings: " + join(own, ", ") + "."};
}

Table scriptModelTable(const Value& script) {
  Table table = Table::withHeadings({"Model", ">Parameters", ">Calls a step", "Trained"});
  for (const Value& model : script["models"].items()) {
    table.addRow({elided(model["name"].text(), 60), formatExactCount(model["parameter_count"].integer().value_or(0)),
                  std::to_string(model["calls_per_step"].integer().value_or(0)),
                  model["trained"].isTrue() ? "yes" : "no"});
  }
  return table;
}

Table stepPartsTable(const RunResult& result) {
  Table table = emptyPartsTable();
  for (const CandidateResult* candidate : bestFirst(result)) addParts(table, candidate->name, candidate->partsMs());
  return table;
}

Table stepPartsTable(const Value& script) {
  Table table = emptyPartsTable();
  addParts(table, "script", script["parts_ms"]);
  return table;
}

}  // namespace tb
