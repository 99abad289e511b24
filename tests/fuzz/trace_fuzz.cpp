// Any bytes as a trace, through to every table.
#include "core/document/json.h"
#include "core/trace/analysis/diff.h"
#include "core/trace/analysis/summary_tables.h"
#include "core/trace/import/read_trace.h"
#include "tests/fuzz/fuzz_target.h"

void tb::fuzz::tryInput(std::string_view input) {
  mayRefuse([&] {
    const Trace trace = readTrace(scratchFile("trace.json", input));
    const TraceSummary whole = summarize(trace);
    require(parseJson(toJsonLine(toValue(trace, whole, 3))).has_value(), "a summary is strict JSON");
    for (const SummaryTable& table : summaryTables()) {
      if (table.applies(trace, whole)) toCsv(table.make(trace, whole));
    }
    diffOf(whole, summarize(trace, Scope::medianStep(trace)));
  });
}
