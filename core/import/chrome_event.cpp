#include "core/import/chrome_event.h"

#include <charconv>
#include <cmath>

#include <simdjson.h>

#include "core/base/text.h"
#include "core/import/event_splitter.h"

namespace tb {
namespace {

namespace json = simdjson::ondemand;

static_assert(EventSplitter::kPadding >= simdjson::SIMDJSON_PADDING);

/// Leaves room to add or subtract two times: about 126 years.
constexpr std::int64_t kMostMicroseconds = 4'000'000'000'000'000;

/// The arguments that are worth showing. They repeat, so interning them costs little; ids would not.
constexpr std::string_view kShownArguments[] = {
    "Input Dims", "Input dims",           "Input type",    "grid",
    "block",      "registers per thread", "shared memory", "est. achieved occupancy %",
    "bytes",      "Collective name"};

SliceKind kindOf(std::string_view category) {
  using enum SliceKind;
  static constexpr std::pair<std::string_view, SliceKind> kKinds[] = {{"cpu_op", Operator},
                                                                      {"cuda_runtime", ApiCall},
                                                                      {"kernel", Kernel},
                                                                      {"python_function", Python},
                                                                      {"user_annotation", Annotation},
                                                                      {"cuda_driver", ApiCall},
                                                                      {"gpu_memcpy", Copy},
                                                                      {"gpu_memset", Memset},
                                                                      {"Operator", Operator},
                                                                      {"Runtime", ApiCall},
                                                                      {"Kernel", Kernel},
                                                                      {"Memcpy", Copy},
                                                                      {"Memset", Memset}};
  for (const auto& [name, kind] : kKinds) {
    if (name == category) return kind;
  }
  return Other;
}

/// A number's text or a string's content: ids and times come as either.
std::string_view token(json::value value) {
  if (value.type() == json::json_type::string) return value.get_string();
  return trimmed(value.raw_json_token());
}

void appendCompactly(json::value value, std::string& out, int depth) {
  if (value.type() != json::json_type::array || depth > 8) {
    out += token(value);
    return;
  }
  out += '[';
  bool first = true;
  for (const json::value item : value.get_array()) {
    if (!std::exchange(first, false)) out += ", ";
    appendCompactly(item, out, depth + 1);
  }
  out += ']';
}

void readArguments(json::object arguments, ChromeEvent& event, std::string& details) {
  for (json::field field : arguments) {
    const std::string_view key = field.unescaped_key();
    if (key == "correlation") {
      const std::string_view digits = token(field.value());
      std::from_chars(digits.data(), digits.data() + digits.size(), event.slice.correlation);
    } else if (key == "name") {
      event.nameArgument = token(field.value());
    } else if (std::find(std::begin(kShownArguments), std::end(kShownArguments), key) != std::end(kShownArguments)) {
      details.append(key).append(": ");
      appendCompactly(field.value(), details, 0);
      details += '\n';
    }
  }
}

}  // namespace

struct ChromeEventParser::State {
  json::parser parser;
  std::string details;
};

ChromeEventParser::ChromeEventParser() : state_(std::make_unique<State>()) {}
ChromeEventParser::~ChromeEventParser() = default;

std::optional<ChromeEvent> ChromeEventParser::parse(std::string_view text) {
  ChromeEvent event;
  SliceInput& slice = event.slice;
  state_->details.clear();
  try {
    json::document document = state_->parser.iterate(text.data(), text.size(), text.size() + EventSplitter::kPadding);
    for (json::field field : document.get_object()) {
      const std::string_view key = field.unescaped_key();
      json::value value = field.value();
      if (key == "ph") {
        const std::string_view phase = token(value);
        event.phase = phase.empty() ? '\0' : phase.front();
        if (!contains("XBEM", phase)) return event;  // flows and instants are half of a file
      } else if (key == "name") {
        slice.name = token(value);
      } else if (key == "cat") {
        slice.category = token(value);
      } else if (key == "pid") {
        slice.process = token(value);
      } else if (key == "tid") {
        slice.thread = token(value);
      } else if (key == "ts" || key == "dur") {
        const auto time = microsecondsToNanoseconds(token(value));
        if (!time) return std::nullopt;
        (key == "ts" ? slice.start : slice.duration) = *time;
        event.hasTime |= key == "ts";
      } else if (key == "args" && value.type() == json::json_type::object) {
        readArguments(value.get_object(), event, state_->details);
      }
    }
  } catch (const simdjson::simdjson_error&) {
    return std::nullopt;
  }
  // Written as an annotation, but its self time is that of the fused CPU kernels, which have no events of their own.
  slice.kind = slice.name.starts_with("## Call CompiledFxGraph") && slice.category == "user_annotation"
                   ? SliceKind::Operator
                   : kindOf(slice.category);
  slice.details = state_->details;
  return event;
}

std::optional<Nanoseconds> microsecondsToNanoseconds(std::string_view decimal) {
  const char* end = decimal.data() + decimal.size();
  std::int64_t whole = 0;
  auto [at, error] = std::from_chars(decimal.data(), end, whole);
  if (error != std::errc() || whole > kMostMicroseconds || whole < -kMostMicroseconds) return std::nullopt;
  std::int64_t tenthsOfNs = 0;
  if (at != end && *at == '.') {
    int weight = 1000;
    for (++at; at != end && *at >= '0' && *at <= '9'; ++at, weight /= 10)
      tenthsOfNs += static_cast<std::int64_t>(*at - '0') * weight;
  }
  if (at == end) return whole * 1000 + (decimal.front() == '-' ? -1 : 1) * ((tenthsOfNs + 5) / 10);

  double withExponent = 0;
  if (std::from_chars(decimal.data(), end, withExponent).ptr != end || std::abs(withExponent) > kMostMicroseconds)
    return std::nullopt;
  return std::llround(withExponent * 1000);
}

}  // namespace tb
