#include "core/settings/sections/fine_tuning.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/settings/schema/field_reader.h"
#include "core/settings/schema/lenient.h"

namespace tb {
namespace {

constexpr std::string_view kAllLinear = "all-linear";

/// Splits at commas, except those inside a pattern's brackets.
Words splitOutsideBrackets(std::string_view text) {
  Words words(1);
  bool isInside = false;
  for (const char letter : text) {
    isInside = letter == '[' || (isInside && letter != ']');
    if (letter == ',' && !isInside) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  return words;
}

bool isAllLinear(const Value& targets) {
  const Words names = namesIn(targets).value_or(Words());
  return names.size() == 1 && canonicalKey(names.front()) == canonicalKey(kAllLinear);
}

}  // namespace

const Fields& adapterFields() {
  using enum FieldType;
  static const Fields fields{
      {"adapter.rank", "Rank", Count, 8, "The inner size of the two factors."},
      {"adapter.alpha", "Alpha", Number, 8, "The adapter's output is scaled by alpha over the rank."},
      {.key = "adapter.dropout",
       .label = "Dropout",
       .type = Number,
       .defaultValue = 0,
       .help = "The dropout rate of the adapter's input.",
       .minimum = 0},
      {.key = "adapter.targets",
       .label = "Targets",
       .help = "The ends of modules' names, such as [q_proj, v_proj]; all-linear; or a regular expression.",
       .unsetLabel = "peft's default"},
      {.key = "adapter.modules_to_save",
       .label = "Also trained",
       .help = "modules_to_save: modules that are trained whole, such as [lm_head].",
       .unsetLabel = "None"},
      {"adapter.use_dora", "DoRA", Flag, false, "Also trains each weight's magnitude."},
      {"adapter.use_rslora", "rsLoRA", Flag, false, "Scales by alpha over the square root of the rank."},
      {"adapter.quantization",
       "Quantized base",
       Choice,
       {},
       "Loads the base through bitsandbytes, as for QLoRA.",
       Words{"nf4", "fp4", "int8"},
       "Off"},
      {"adapter.double_quantization", "Quantized scales", Flag, false, "Also quantizes the scales of a 4-bit base."},
  };
  return fields;
}

FieldValues readAdapter(const Value& adapter, Diagnostics& diagnostics) {
  FieldValues values(adapterFields());
  readFields(Value::map({{"adapter", adapter}}), {"workload"}, {}, values, diagnostics);
  return values;
}

std::optional<Words> namesIn(const Value& written) {
  Words names = written.isText() ? splitOutsideBrackets(written.text()) : Words();
  if (!written.isText() && !written.isList()) return std::nullopt;
  for (const Value& item : written.items()) names.push_back(item.isText() || item.number() ? spelling(item) : "");
  for (std::string& name : names) name = std::string(trimmed(name));
  if (written.isText()) std::erase(names, "");
  return contains(names, "") ? std::nullopt : std::optional(names);
}

bool isTargetPattern(const Value& targets) {
  const std::string& text = targets.text();
  const bool isList = contains(text, ",") && text.find_first_of("*+?|\\()[]{}^$") == std::string::npos;
  return targets.isText() && !isList && !isAllLinear(targets);
}

void normalizeFineTuning(Conditions& conditions) {
  if (const auto names = namesIn(conditions[keys::workload::frozen]))
    conditions.set(keys::workload::frozen, names->empty() ? Value() : Value(*names));
  Diagnostics errors;
  FieldValues adapter = readAdapter(conditions[keys::workload::adapter], errors);
  if (!errors.empty() || conditions[keys::workload::adapter].isNull()) return;
  const Value targets = adapter.valueAt("adapter.targets");
  if (isAllLinear(targets)) {
    adapter.setAt("adapter.targets", kAllLinear);
  } else if (const auto names = namesIn(targets); names && !isTargetPattern(targets)) {
    adapter.setAt("adapter.targets", names->empty() ? Value() : Value(*names));
  }
  if (const auto names = namesIn(adapter.valueAt("adapter.modules_to_save")))
    adapter.setAt("adapter.modules_to_save", names->empty() ? Value() : Value(*names));
  conditions.set(keys::workload::adapter, adapter.toValue()["adapter"].entries());
}

bool hasImplementation(std::string_view algorithm, std::string_view implementation) {
  if (algorithm == "adafactor" || algorithm.ends_with("bit")) return implementation.empty();
  return algorithm != "rmsprop" || implementation != "fused";
}

std::string adapterLabel(const Value& adapter) {
  const std::string& base = adapter["quantization"].text();
  return fmt::format("{} rank {}{}", adapter["use_dora"].isTrue() ? "DoRA" : "LoRA",
                     adapter["rank"].integer().value_or(*adapterFields().front().defaultValue.integer()),
                     base.empty() ? "" : " on " + base);
}

std::string batchLabel(std::int64_t size, std::optional<std::int64_t> length, const Conditions& conditions) {
  const std::string& padding = conditions.get(keys::workload::padding);
  if (!length) return fmt::format("batch {}", size);
  return fmt::format("batch {} × {}{}{}", size, padding == "longest" ? "up to " : "", *length,
                     padding == "max_length" ? ", padded" : "");
}

Words stepLabels(const Conditions& conditions) {
  Words labels;
  if (conditions.isChanged(keys::workload::accumulation))
    labels.push_back(spelling(conditions[keys::workload::accumulation]) + " batches a step");
  if (conditions.isChanged(keys::workload::optimizer)) labels.push_back(conditions.get(keys::workload::optimizer));
  if (conditions.get(keys::workload::chunked_loss)) labels.emplace_back("chunked loss");
  return labels;
}

}  // namespace tb
