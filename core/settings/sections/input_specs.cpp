#include "core/settings/sections/input_specs.h"

#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

constexpr const char* kForm =
    "workload.inputs must list the inputs, as in [{name: x, shape: [8, 128], dtype: int64, high: 1000}], or hold one "
    "such list for each sample.";

std::optional<std::string> problemWithEntry(const Value& entry, const std::string& label) {
  const Words keys{"name", "shape", "dtype", "low", "high"};
  for (const auto& [key, value] : entry.entries()) {
    if (contains(keys, key)) continue;
    return fmt::format("{} has the unknown key {}. The keys are {}.", label, elided(key, 40), listed(keys, "and"));
  }
  const Value& shape = entry["shape"];
  const bool sizes = std::ranges::all_of(shape.items(), [](const Value& size) { return size.integer() >= 0; });
  if (shape.isNull() ? entry["name"].isNull() : !shape.isList() || !sizes)
    return fmt::format("{} needs a shape, as a list of sizes such as [8, 128].", label);
  for (const char* key : {"name", "dtype"}) {
    if (!entry[key].isNull() && entry[key].text().empty()) return fmt::format("{} needs a word as its {}.", label, key);
  }
  for (const char* key : {"low", "high"}) {
    if (!entry[key].isNull() && !std::isfinite(entry[key].number().value_or(NAN)))
      return fmt::format("{} needs a number as its {}.", label, key);
  }
  if (entry["high"].number() && entry["low"].number().value_or(0) >= *entry["high"].number())
    return fmt::format("{} needs a high above its low, which is 0 unless it is given.", label);
  return std::nullopt;
}

}  // namespace

InputSamples inputSamples(const Value& inputs) {
  if (!std::ranges::all_of(inputs.items(), &Value::isList)) return {inputs.items()};
  InputSamples samples;
  for (const Value& sample : inputs.items()) samples.push_back(sample.items());
  return samples;
}

Value inputsValue(const InputSamples& samples) {
  if (std::ranges::all_of(samples, &Value::List::empty)) return {};
  return samples.size() == 1 ? Value(samples.front()) : Value(samples);
}

bool arePositional(const Value& inputs) {
  return std::ranges::all_of(inputSamples(inputs), [](const Value::List& sample) {
    return std::ranges::all_of(sample, [](const Value& entry) { return entry["name"].isNull(); });
  });
}

std::optional<std::string> problemWithInputs(const Value& inputs) {
  if (!inputs.isList() && !inputs.isNull()) return kForm;
  const bool positional = arePositional(inputs);
  const InputSamples samples = inputSamples(inputs);
  for (std::size_t sample = 0; sample < samples.size(); ++sample) {
    Words names;
    for (const Value& entry : samples[sample]) {
      if (!entry.isMap()) return kForm;
      const std::string& name = entry["name"].text();
      const std::string label =
          fmt::format("Input {}{}", name.empty() ? std::to_string(names.size() + 1) : elided(name, 40),
                      samples.size() > 1 ? fmt::format(" of sample {}", sample + 1) : "");
      if (auto problem = problemWithEntry(entry, label)) return problem;
      if (!positional && name.empty()) return label + " needs a name, as the others have one.";
      if (!positional && contains(names, name)) return label + " is listed twice.";
      names.push_back(name);
    }
  }
  return std::nullopt;
}

std::optional<Value> parseShape(std::string_view text) {
  if (trimmed(text) == "scalar") return Value::list();
  constexpr std::string_view kSeparators = " \t,xX*[]()×";
  Value::List sizes;
  for (std::size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;) {
    std::int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), size);
    if (error != std::errc() || size < 0) return std::nullopt;
    sizes.emplace_back(size);
    at = text.find_first_not_of(kSeparators, static_cast<std::size_t>(end - text.data()));
  }
  return sizes.empty() ? std::nullopt : std::optional<Value>(sizes);
}

}  // namespace tb
