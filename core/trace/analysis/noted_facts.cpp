#include "core/trace/analysis/noted_facts.h"

#include "core/base/text.h"

namespace tb {

std::optional<double> measuredPeak(const Trace& trace, std::string_view of) {
  const TraceNote* note = findNote(trace.notes, "peak", "of", of);
  return note != nullptr ? note->amount("per_s") : std::nullopt;
}

ModuleNotes::ModuleNotes(const Trace& trace) : trace_(trace) {
  for (const TraceNote& note : trace.notes) {
    if (note.kind() == "module") byPath_.emplace(note["path"], &note);
  }
}

std::string_view ModuleNotes::of(const Label& label, std::string_view field) const {
  if (label.kind != SliceKind::Module) return {};
  const auto found = byPath_.find(std::string_view(trace_.strings[label.name]).substr(kModulePrefix.size()));
  return found != byPath_.end() ? (*found->second)[field] : "";
}

bool hasNote(const Trace& trace, std::string_view kind) {
  return std::ranges::find(trace.notes, kind, &TraceNote::kind) != trace.notes.end();
}

const TraceNote* generatedKernel(const Trace& trace, std::string_view name) {
  return findNote(trace.notes, "kernel", "kernel", name);
}

Table generatedCodeTable(const Trace& trace, const TraceSummary& summary) {
  using enum TableColumn::Unit;
  Table table{{{"name", "Kernel"},
               {"operators", "Replaces", OptionalText},
               {"source", "", OptionalText},
               {"code", ""},
               {"count", "Calls", Count},
               {"total_us", "Total", Time}},
              {}};
  for (const Total& total : trace.devices.empty() ? summary.operators : summary.kernels) {
    const TraceNote* note = total.count > 0 ? generatedKernel(trace, total.name) : nullptr;
    if (note == nullptr) continue;
    const auto text = [note](std::string_view key) { return std::string((*note)[key]); };
    table.rows.push_back({{total.name, text("operators"), text("source"), text("code"), total.count, total.total},
                          total.work,
                          total.longest});
  }
  return table;
}

}  // namespace tb
