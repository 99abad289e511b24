#include "ui/timeline/slice_text.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/trace/analysis/slice_facts.h"
#include "core/trace/store/arguments.h"
#include "ui/base/strings.h"

namespace tb::ui {
namespace {

constexpr std::size_t kLongestLabel = 120;

}  // namespace

QString labelOf(const Trace& trace, LabelId label) {
  const Label& own = trace.labels[label];
  const std::string name = shortName(own.kind, trace.strings[own.name]);
  return qs(printable(elided(std::string_view(name).substr(name.starts_with("aten::") ? 6 : 0), kLongestLabel)));
}

QString describeSlice(const ShownTrace& shown, SliceIndex slice, bool inFull) {
  const Trace& trace = *shown.trace;
  const std::string brief = elided(shortName(trace.kind(slice), trace.name(slice)), kLongestLabel);
  Words lines{brief};
  if (inFull) {
    for (const SliceFact& fact : factsAbout(trace, slice, shown.origin)) lines.push_back(fact.name + ": " + fact.value);
    if (brief != trace.name(slice)) lines.push_back("Full name: " + trace.name(slice));
    return qs(join(lines, "\n"));
  }
  lines.push_back(fmt::format("{}, from {}", formatDuration(static_cast<double>(trace.duration(slice))),
                              formatDuration(static_cast<double>(trace.start[slice] - shown.origin))));
  for (const char* key : {"Input Dims", "grid", "block", "bytes"}) {
    if (const std::string_view value = findArgument(trace.strings[trace.arguments[slice]], key); !value.empty())
      lines.push_back(fmt::format("{}: {}", key, elided(onOneLine(value), kLongestLabel)));
  }
  return qs(join(lines, "\n"));
}

QString describeValue(const Counter& counter, double value) {
  return counter.inBytes ? qs(formatBytes(value)) : QString::number(value, 'g', 6);
}

}  // namespace tb::ui
