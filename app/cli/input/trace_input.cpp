#include "app/cli/input/trace_input.h"

#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "app/cli/output/progress_line.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/trace/import/read_trace.h"

namespace tb::cli {
namespace {

Trace readWithProgress(const std::string& path) {
  ProgressLine progress;
  int shown = 0;
  return readTrace(path, {}, [&](double share) {
    const int percent = static_cast<int>(share * 100);
    if (std::exchange(shown, percent) != percent) progress.show({"", "reading", percent, 100});
  });
}

std::optional<Nanoseconds> timeFrom(const std::string& text) {
  if (text.empty()) return std::nullopt;
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  for (const auto& [unit, nanoseconds] : kUnits) {
    const bool matches = trimmed(rest) == unit || (number == 0 && *rest == '\0');
    if (error == std::errc() && matches && number >= 0 && number * nanoseconds < 1e18)
      return std::llround(number * nanoseconds);
  }
  throw Error(Error::Kind::Usage, "usage", fmt::format("{} is not a time.", text),
              "Give a number with ns, us, ms or s, such as 1.5ms.");
}

std::string partOf(const std::string& option, const TraceArguments& arguments, bool isSecond) {
  const std::size_t comma = option.find(',');
  if (comma == std::string::npos || arguments.second.empty()) return option;
  return isSecond ? option.substr(comma + 1) : option.substr(0, comma);
}

}  // namespace

Trace loadTrace(const std::string& path, const std::string& prefix) {
  Trace trace = isTerminal(stderr) ? readWithProgress(path) : readTrace(path);
  for (std::string& notice : trace.notices) {
    notice.insert(0, prefix);
    printLine("warning: " + notice, Emphasis::Warning, stderr);
  }
  return trace;
}

void checkOptions(const TraceArguments& arguments) {
  for (const bool isSecond : {false, true}) {
    const Nanoseconds from = timeFrom(partOf(arguments.from, arguments, isSecond)).value_or(0);
    if (const auto to = timeFrom(partOf(arguments.to, arguments, isSecond)); to && *to <= from)
      throw Error(Error::Kind::Usage, "usage", "--to is not after --from.", "Both count from the trace's first event.");
  }
  if (timeFrom(arguments.at) && arguments.table != "memory")
    throw Error(Error::Kind::Usage, "usage", "--at is only for --table memory.", "Give a range with --from and --to.");
  if (arguments.json && arguments.csv)
    throw Error(Error::Kind::Usage, "usage", "--csv excludes --json.", "Give one of them.");
  if (arguments.output.empty()) return;
  for (const std::string& input : {arguments.input, arguments.second}) {
    std::error_code absent;
    if (fs::equivalent(arguments.output, input, absent))
      throw Error(Error::Kind::Usage, "usage", fmt::format("{} is the trace itself.", arguments.output),
                  "Write the table to another file.");
  }
}

std::optional<Scope> chosenScope(const Trace& trace, const TraceArguments& arguments, bool isSecond) {
  const std::string step = partOf(arguments.step, arguments, isSecond);
  if (!step.empty()) return step == "all" ? Scope::allSteps(trace) : Scope::step(trace, findStep(trace, step));
  if (!arguments.range.empty()) {
    if (auto named = Scope::named(trace, arguments.range)) return named;
    throw Error(Error::Kind::Invalid, "no_such_range", fmt::format("The trace has no range named {}.", arguments.range),
                "--table ranges lists those that it has.");
  }
  const std::string ending = fmt::format("The trace ends at {}.", formatDuration(static_cast<double>(trace.range.end)));
  if (const auto moment = timeFrom(arguments.at)) {
    if (*moment <= trace.range.end) return Scope::range({*moment, *moment + 1});
    throw Error(Error::Kind::Invalid, "empty_range", ending, "Give an earlier --at; it counts from the first event.");
  }
  if (arguments.from.empty() && arguments.to.empty()) return std::nullopt;
  const TimeRange range{
      timeFrom(partOf(arguments.from, arguments, isSecond)).value_or(0),
      std::min(trace.range.end, timeFrom(partOf(arguments.to, arguments, isSecond)).value_or(trace.range.end))};
  if (range.length() <= 0) {
    throw Error(Error::Kind::Invalid, "empty_range", ending, "Give an earlier --from; it counts from the first event.");
  }
  return Scope::range(range);
}

}  // namespace tb::cli
