#include "core/measure/findings/entry_findings.h"

#include <fmt/core.h>

#include "core/document/yaml.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

/// A count among an entry's facts, which must be above 0 if and only if the entry turns its setting on.
struct CountedFact {
  std::string_view key;
  const char* fact;
  const char* noun;
};

constexpr CountedFact kCountedFacts[] = {
    {keys::compile::enabled, "graphs", "graph"},
    {keys::cuda_graph::impl, "captured", "captured module"},
    {keys::precision::quantization, "quantized_layers", "quantized layer"},
    {keys::memory_format, "channels_last_convolutions", "channels-last convolution"},
    {keys::training::activation_checkpointing, "recomputed_modules", "recomputed module"},
};

std::string countOf(const Value& seen, const char* fact, const char* noun) {
  const auto count = static_cast<std::size_t>(seen[fact].integer().value_or(0));
  return count == 0 ? fmt::format("no {}", noun) : counted(count, noun);
}

/// What was seen in place of the entry's settings; empty if they took effect.
std::string contradiction(const ModuleEntry& entry, const Value& seen) {
  const Settings& own = entry.own;
  const bool turnsOn = !own.changedFields().empty();
  if (turnsOn && seen["called"] == Value(0)) return "none of its modules was called";
  for (const auto& [key, fact, noun] : kCountedFacts) {
    if (own.isChangedAt(key) && seen[fact] == Value(0)) return fmt::format("it has no {}", noun);
  }
  const Words dtypes = seen["matmul_dtypes"].texts();
  const std::string& dtype =
      own.get(own.isChanged(keys::precision::autocast) ? keys::precision::autocast : keys::precision::weights);
  if (dtype.ends_with("float16") && !dtypes.empty() && !contains(dtypes, dtype))
    return fmt::format("its matrix products ran in {}", listed(dtypes, "and"));
  const Words allowed = own.get(keys::attention::backends);
  const Words kernels = seen["attention_kernels"].texts();
  if (!allowed.empty() && kernels.empty()) return "it never called scaled_dot_product_attention";
  if (!allowed.empty() && std::ranges::any_of(kernels, [&](const std::string& one) { return !contains(allowed, one); }))
    return fmt::format("{} attention ran", listed(kernels, "and"));
  const std::string& code = own.get(keys::attention::implementation);
  const Words ran = seen["attention_implementations"].texts();
  if (!code.empty() && (code == "eager" ? !ran.empty() : !contains(ran, code))) return "other attention code ran";
  return {};
}

}  // namespace

void judgeEntries(EffectReport& report) {
  const Value* all = report.applied.toValue().find(facts::modules);
  if (all == nullptr) return;
  if (all->isNull()) {
    report.findings.push_back({Finding::Weight::Fallback, "setting_unconfirmed",
                               "It is unknown whether the entries of modules took effect.",
                               "The log says why the model could not be instrumented."});
    return;
  }
  for (const ModuleEntry& entry : moduleEntries(report.settings)) {
    const Value& seen = (*all)[entry.pattern];
    const std::string pattern = elided(entry.pattern, 60);
    if (const std::string instead = contradiction(entry, seen); !instead.empty()) {
      report.notApplied(fmt::format("The entry for {} had no effect: {}.", pattern, instead), "Change or remove it.");
    } else if (entry.own.isChanged(keys::precision::quantization)) {
      report.findings.push_back(
          {Finding::Weight::Note, "lossy",
           fmt::format("It runs with {} quantized, and so has a wider limit for its outputs.", pattern),
           "Measure your task's accuracy before you ship it."});
    }
  }
}

std::vector<Fact> entryFacts(const CandidateResult& candidate) {
  std::vector<Fact> rows;
  for (const ModuleEntry& entry : moduleEntries(candidate.settings)) {
    const Value& seen = candidate.applied[facts::modules][entry.pattern];
    Words found{seen.isNull() ? "unknown"
                              : countedShare(seen["called"].integer(), seen["matched"].integer(), "module") + " ran"};
    for (const char* fact : {"matmul_dtypes", "attention_kernels", "attention_implementations"}) {
      if (!seen[fact].items().empty()) found.push_back(join(seen[fact].texts(), " and "));
    }
    for (const auto& [key, fact, noun] : kCountedFacts) {
      if (seen[fact].isInteger()) found.push_back(countOf(seen, fact, noun));
    }
    rows.push_back({elided(entry.pattern, 40), describeEntry(entry.own), join(found, ", ")});
  }
  return rows;
}

std::string describeEntry(const Settings& own) {
  Words parts;
  for (const Field& field : settingsFields()) {
    if (!own.differsAt(field.key, Settings())) continue;
    const Value& value = own.valueAt(field.key);
    const std::string name = field.key == keys::compile::enabled   ? "compile"
                             : field.key == keys::cuda_graph::impl ? "CUDA graph"
                             : field.key == keys::training::activation_checkpointing
                                 ? "checkpointing"
                                 : replaced(field.path().back(), '_', ' ');
    if (own.isChangedAt(field.key)) {
      parts.push_back(value.isTrue() ? name : name + " " + (value.isText() ? value.text() : toYamlLine(value)));
    } else {
      parts.push_back(field.unsetLabel == "As loaded" ? name + " as loaded" : "no " + name);
    }
  }
  return join(parts, ", ");
}

}  // namespace tb
