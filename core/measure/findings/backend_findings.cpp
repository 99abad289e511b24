#include "core/measure/findings/backend_findings.h"

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/measure/findings/entry_findings.h"

namespace tb {
namespace {

/// The largest allowed error of an optimizer update. Rounding to bfloat16 gives about 0.01, and a real fault about 1.
constexpr double kUpdateTolerance = 0.05;

void judgeAttention(EffectReport& report) {
  const std::string& wanted = report.settings.get(keys::attention::implementation);
  const Words ran = report.applied.get(facts::attention_implementations);
  // Eager attention is the model's own code, which shows only by the absence of any other.
  if (wanted == "eager" ? ran.empty() : contains(ran, wanted)) return;
  report.notApplied(fmt::format("{} attention was requested, but {}.", wanted,
                                ran.empty() ? "the model never called it" : listed(ran, "and") + " ran"),
                    "Remove attention.implementation.");
}

void judgeMemoryFormat(EffectReport& report) {
  if (report.applied.get(facts::channels_last_convolutions) > 0) return;
  report.notApplied("channels_last was requested, but no convolution ran in it.",
                    "It is for torch.nn.Conv2d and Conv3d. Remove memory_format.");
}

void judgeCheckpointing(EffectReport& report) {
  if (report.applied.get(facts::recomputed_modules) > 0) return;
  report.notApplied("Activation checkpointing was requested, but the backward pass recomputed nothing.",
                    "The model's layers are frozen or unused. Remove training.activation_checkpointing.");
}

void judgeOptimizer(EffectReport& report) {
  const std::string& wanted = report.settings.get(keys::training::optimizer);
  if (const std::string& ran = report.applied.get(facts::optimizer); ran != wanted) {
    report.notApplied(fmt::format("The {} optimizer was requested, but the {} one ran.", wanted, ran),
                      "Check that TORCHDYNAMO_DISABLE is not set. The log may give a reason.");
  }
  if (const auto error = report.applied.get(facts::update_error); error > kUpdateTolerance) {
    report.findings.push_back(
        {Finding::Weight::Failure, "update_mismatch",
         fmt::format("The optimizer's update differs from a plain one's by {:.2g}; the limit is {}.", *error,
                     kUpdateTolerance),
         "Use another training.optimizer."});
  }
}

void judgeWorkers(EffectReport& report) {
  if (report.applied[facts::loader_workers] != report.settings[keys::data::workers]) {
    report.notApplied("data.workers had no effect on the loader that feeds the steps.",
                      "A loader over an IterableDataset keeps its own workers. Remove data.workers.");
  } else if (report.applied.get(facts::other_draws)) {
    report.findings.push_back({Finding::Weight::Note, "other_draws",
                               "The data set draws random numbers, as for augmentation. With other workers it gets "
                               "the same samples in the same order, but other draws.",
                               "A seeded job will not repeat an earlier one bit for bit."});
  }
}

void judgeCache(EffectReport& report) {
  const std::string& wanted = report.settings.get(keys::generation::cache);
  const std::string& ran = report.applied.get(facts::cache);
  if (!wanted.empty() && ran != wanted) {
    report.notApplied(fmt::format("A {} cache was requested, but {}.", wanted,
                                  ran == "none" ? "generate() used none" : "generate() used another kind"),
                      "Remove generation.cache.");
  } else if (ran == "none") {
    report.findings.push_back({Finding::Weight::Note, "no_cache",
                               "generate() keeps no cache, so each token recomputes the whole sequence.",
                               "For a transformers model, set generation.cache."});
  }
}

void judgeRecompiling(EffectReport& report) {
  // One is a guard that a length has crossed, which a job pays for once.
  if (const auto tokens = report.applied.get(facts::recompiled_tokens); tokens > 1) {
    report.findings.push_back({Finding::Weight::Fallback, "tokens_recompile",
                               fmt::format("The decoding step was compiled again for {} tokens.", *tokens),
                               "Use generation.cache: static, or compile.dynamic: true."});
  }
}

/// Every check that a setting took effect: the backends' first, then those for torch's own settings.
std::vector<EffectCheck> allEffectChecks() {
  std::vector<EffectCheck> proofs;
  for (const Backend& backend : backends()) std::ranges::copy(backend.proofs, std::back_inserter(proofs));
  proofs.insert(
      proofs.end(),
      {
          {facts::attention_implementations, keys::attention::implementation, "Attention code", judgeAttention,
           [](const Applied& applied) {
             const Words ran = applied.get(facts::attention_implementations);
             return ran.empty() ? std::string("the model's own") : join(ran, ", ");
           }},
          {facts::channels_last_convolutions, keys::memory_format, "Memory format", judgeMemoryFormat,
           [](const Applied& applied) {
             return countedShare(applied.get(facts::channels_last_convolutions), applied.get(facts::convolutions),
                                 "convolution");
           }},
          {facts::recomputed_modules, keys::training::activation_checkpointing, "Checkpointing", judgeCheckpointing,
           [](const Applied& applied) {
             return counted(static_cast<std::size_t>(applied.get(facts::recomputed_modules).value_or(0)), "module") +
                    " recomputed";
           }},
          {facts::cache, keys::generation::cache, "Cache", judgeCache,
           [](const Applied& applied) {
             const std::string& ran = applied.get(facts::cache);
             return ran == "own" ? "the model's own" : ran;
           }},
          {facts::recompiled_tokens, keys::compile::enabled, "One step for all tokens", judgeRecompiling,
           [](const Applied& applied) {
             const auto tokens = static_cast<std::size_t>(applied.get(facts::recompiled_tokens).value_or(0));
             return (tokens == 0 ? "no token" : counted(tokens, "token")) + " recompiled";
           }},
          {facts::loader_workers, keys::data::workers, "Loader workers", judgeWorkers,
           [](const Applied& applied) { return std::to_string(applied.get(facts::loader_workers).value_or(0)); }},
          {facts::optimizer, keys::training::optimizer, "Optimizer", judgeOptimizer,
           [](const Applied& applied) { return applied.get(facts::optimizer); }},
      });
  return proofs;
}

}  // namespace

Findings judgeApplied(const Settings& settings, const Applied& applied, bool onGpu) {
  EffectReport report{settings, applied, onGpu};
  for (const EffectCheck& proof : allEffectChecks()) {
    const Value* fact = applied.toValue().find(proof.fact);
    if (fact == nullptr) continue;
    if (fact->isNull()) {
      report.findings.push_back({Finding::Weight::Fallback, "setting_unconfirmed",
                                 fmt::format("It is unknown whether {} took effect.", proof.key),
                                 "The log says why the model could not be instrumented."});
    } else {
      proof.judge(report);
    }
  }
  judgeEntries(report);
  if (applied.get(facts::cache_turned_off)) {
    report.findings.push_back({Finding::Weight::Note, "cache_off",
                               "It ran without the key-value cache, which a graph, an export or a layer that is "
                               "compiled alone cannot follow.",
                               "In your job, set the model's config.use_cache to False."});
  }
  return std::move(report.findings);
}

std::vector<Fact> backendFacts(const CandidateResult& candidate) {
  std::vector<Fact> rows;
  for (const EffectCheck& proof : allEffectChecks()) {
    const Value* fact = candidate.applied.toValue().find(proof.fact);
    if (fact == nullptr) continue;
    const Value& wanted = candidate.settings.valueAt(proof.key);
    rows.push_back({proof.label,
                    wanted.isText()      ? wanted.text()
                    : wanted.isInteger() ? std::to_string(wanted.integer().value_or(0))
                    : wanted.isNull()    ? "auto"
                                         : "yes",
                    fact->isNull() ? "unknown" : proof.describe(candidate.applied)});
  }
  std::ranges::move(entryFacts(candidate), std::back_inserter(rows));
  return rows;
}

}  // namespace tb
