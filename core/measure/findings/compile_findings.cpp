#include "core/measure/findings/compile_findings.h"

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/measure/facts/matmul_shares.h"
#include "core/measure/findings/gpu_findings.h"
#include "core/settings/rules/rules.h"
#include "core/settings/sections/module_entries.h"
#include "core/settings/study/rank_rules.h"

namespace tb {
namespace {

constexpr auto kFallback = Finding::Weight::Fallback;
constexpr auto kFailure = Finding::Weight::Failure;
constexpr double kNegligibleShare = 0.05;

Finding notApplied(std::string message, std::string fix) {
  return {kFallback, "setting_not_applied", std::move(message), std::move(fix)};
}

/// Advice on rewriting the common graph breaks that no setting fixes; empty for the others.
const char* howToRewrite(const Note& graphBreak) {
  if (contains(graphBreak.message, "Data-dependent branching"))
    return "Choose between tensors with torch.where, or between branches with torch.cond.";
  if (contains(graphBreak.details, "`print`"))
    return "Remove the print, or skip it while torch.compiler.is_compiling().";
  return "";
}

/// Why settings that are in force for the model, or for some of its modules, cannot run on this machine.
Findings findObstacles(const Settings& settings, const RunEnvironment& environment) {
  Findings findings;
  if (settings.compiles() && settings.get(keys::compile::backend) == "cudagraphs" && !environment.onGpu) {
    findings.push_back(
        {kFailure, "needs_gpu", "The cudagraphs backend needs an NVIDIA GPU.", "Use inductor, or run on a GPU."});
  }
  if (settings.isChanged(keys::cuda_graph::impl) && !environment.onGpu) {
    findings.push_back({kFailure, "needs_gpu", "CUDA graphs need an NVIDIA GPU.", "Run on a GPU."});
  }
  for (const UnmetRequirement& obstacle : unmetRequirements(settings, environment.capabilities, environment.onGpu))
    findings.push_back({kFailure, obstacle.code, obstacle.message, obstacle.remedy});
  return findings;
}

bool timesKernels(const Settings& settings, bool onGpu) {
  Words names{settings.get(keys::compile::mode)};
  for (const std::string& key : Words{keys::compile::options, keys::torch_config}) {
    for (const auto& [name, value] : settings.valueAt(key).entries()) {
      if (value != Value(false)) names.push_back(name);
    }
  }
  const auto tunes = [](const std::string& name) {
    return contains(name, "autotun") || contains(name, "coordinate_descent") || contains(name, "benchmark");
  };
  // TensorRT, ONNX Runtime and AOTInductor time their kernels on a GPU, and another backend may.
  const bool foreign = settings.compiles() && !contains(Words{"inductor", "cudagraphs", "eager", "aot_eager"},
                                                        settings.get(keys::compile::backend));
  return std::ranges::any_of(names, tunes) || foreign || (onGpu && settings.isChanged(keys::runtime));
}

}  // namespace

std::pair<Status, Findings> screen(const Candidate& candidate, const RunEnvironment& environment) {
  Findings findings;
  for (const Diagnostic& diagnostic : candidate.diagnostics) {
    if (diagnostic.severity != Severity::Error) continue;
    findings.push_back(
        {kFailure, diagnostic.code, diagnostic.message, diagnostic.fix ? sentence(diagnostic.fix->title) : ""});
  }
  if (!findings.empty()) return {Status::Invalid, findings};

  const Settings& settings = candidate.settings;
  for (const Field* field : settings.changedFields()) {
    if (!field->supported) {
      findings.push_back(
          {kFailure, "not_supported", unsupportedMessage(*field, settings.valueAt(field->key)), "Use the default."});
    }
  }
  for (const Diagnostic& one : candidate.diagnostics) {
    if (one.code == kMeshUnavailableCode)
      findings.push_back({kFailure, one.code, one.message, sentence(one.fix->title)});
  }
  for (const Settings& variant : variantsOf(settings)) {
    for (Finding& obstacle : findObstacles(variant, environment)) {
      if (std::ranges::count(findings, obstacle.message, &Finding::message) == 0)
        findings.push_back(std::move(obstacle));
    }
  }
  if (!findings.empty()) return {Status::Unavailable, findings};

  for (const Diagnostic& diagnostic : candidate.diagnostics) {
    if (compilesAnywhere(settings) && diagnostic.code == "ignored_by_backend")
      findings.push_back(notApplied(diagnostic.message, "Remove it, or use inductor."));
    if (contains(Words{"only_in_training", "only_in_generation", "prefill_not_compiled", "onnxruntime_disabled"},
                 diagnostic.code))
      findings.push_back(notApplied(diagnostic.message, "Remove it."));
  }
  return {Status::Pending, findings};
}

bool freezesPython(const Settings& settings) {
  return settings.isChanged(keys::runtime) || asksForCudaGraphs(settings, Capabilities::builtIn());
}

bool timesWhilePreparing(const Settings& settings, bool onGpu) {
  return holdsAnywhere(settings, [&](const Settings& one) { return timesKernels(one, onGpu); });
}

Findings noteCompileFacts(const CompileFacts& evidence) {
  Findings findings;
  for (const Note& note : evidence.graphBreaks) {
    findings.push_back({Finding::Weight::Note, "graph_break", sentence("Graph break: " + note.message),
                        howToRewrite(note), note.file, note.line, note.details});
  }
  for (const auto* notes : {&evidence.graphBreaks, &evidence.warnings}) {
    for (const Note& note : *notes) {
      for (Finding& finding : noteDeprecatedCalls(note)) findings.push_back(std::move(finding));
    }
  }
  return findings;
}

Findings noteDeprecatedCalls(const Note& note) {
  if (!contains(note.source, "sdp_kernel(")) return {};
  return {{Finding::Weight::Note, "deprecated_sdp_kernel",
           "The model uses the deprecated torch.backends.cuda.sdp_kernel, which breaks the graph and overrides "
           "attention.backends.",
           "Use torch.nn.attention.sdpa_kernel, or move it outside the compiled call.", note.file, note.line}};
}

Findings findFallbacks(const Settings& settings, const CompileFacts& evidence, const RunEnvironment& environment) {
  Findings findings;
  if (compilesAnywhere(settings) && evidence.graphs == 0) {
    findings.push_back({kFallback, "nothing_compiled", "No graph was compiled, so the model ran eagerly.",
                        "Remove the graph breaks, and check that TORCHDYNAMO_DISABLE is not set."});
  }
  if (const auto& limit = evidence.recompileLimit) {
    const std::string guard =
        limit->message.empty() ? "" : " The guard that keeps failing: " + sentence(limit->message);
    findings.push_back(
        {kFallback, "recompile_limit", "The recompile limit was reached, so some steps ran uncompiled." + guard,
         "Remove what keeps changing, or raise compile.recompile_limit.", limit->file, limit->line, limit->details});
  }
  if (evidence.keepsCompiling) {
    findings.push_back({kFallback, "keeps_compiling", "It kept compiling for new shapes while it was timed.",
                        "Use dynamic shapes, or pad the batches to a few lengths."});
  }
  const bool compilesGraphs =
      holdsAnywhere(settings, [&](const Settings& one) { return compilesCudaGraphs(one, environment.capabilities); });
  if (compilesGraphs && !environment.onGpu) {
    findings.push_back(
        notApplied("CUDA graphs were requested, but a CPU has none.", "Run on a GPU, or use a mode without them."));
    const std::string& mode = settings.get(keys::compile::mode);
    if (mode == "reduce-overhead") findings.back().remedy.set(keys::compile::mode, Settings()[keys::compile::mode]);
    if (mode == "max-autotune") findings.back().remedy.set(keys::compile::mode, "max-autotune-no-cudagraphs");
  } else if (compilesGraphs && evidence.cudaGraphSkips > 0) {
    findings.push_back(notApplied("CUDA graphs were requested, but the compiler skipped some.",
                                  "The log gives the reason after \"skipping cudagraphs\"."));
  }
  if (settings[keys::precision::tf32].isTrue() && !environment.onGpu) {
    findings.push_back(
        notApplied("TF32 was requested, but a CPU has none.", "Run on a GPU, or remove precision.tf32."));
    findings.back().remedy.set(keys::precision::tf32, Value());
  }
  return findings;
}

Findings findUnusedPrecision(const Settings& settings, const TracedKernels& traced) {
  const std::string& wanted =
      settings[settings.isChanged(keys::precision::autocast) ? keys::precision::autocast : keys::precision::weights]
          .text();
  const Words ran = traced.matmulDtypes.value_or(Words());
  if (!wanted.ends_with("float16") || ran.empty() || contains(ran, wanted)) return {};
  if (traced.matmulShares[kUnknownDtype].number() > kNegligibleShare) return {};  // they may use that dtype
  if (contains(ran, "int8") || contains(ran, "float8")) return {};                // quantized below that dtype
  if (runsOnOnnxRuntime(settings)) {
    return {notApplied(fmt::format("{} was requested, but ONNX Runtime multiplied in {}.", wanted, listed(ran, "or")),
                       "This provider has no such kernels. Use float32, or run on a GPU.")};
  }
  return {notApplied(fmt::format("{} was requested, but every matrix product ran in {}.", wanted, listed(ran, "or")),
                     "The model chooses its own dtype. Remove its casts, or its autocast(enabled=False).")};
}

Findings findOtherAttention(const Settings& settings, const TraceFacts& facts) {
  Words allowed;
  for (const Settings& variant : variantsOf(settings)) {
    if (!variant.isChanged(keys::attention::backends)) return {};  // each entry has evidence of its own
    for (const std::string& kernel : variant.get(keys::attention::backends)) {
      if (!contains(allowed, kernel)) allowed.push_back(kernel);
    }
  }
  if (!facts.attentionKernels) {
    return {{kFallback, "setting_unconfirmed", "Without a trace, it is unknown which attention kernel ran.",
             "Fix the error that prevented tracing."}};
  }
  const Words& ran = *facts.attentionKernels;
  if (std::any_of(ran.begin(), ran.end(), [&](const std::string& kernel) { return !contains(allowed, kernel); })) {
    return {
        notApplied(fmt::format("{} attention was requested, but {} ran.", listed(allowed, "or"), listed(ran, "and")),
                   "The model chooses its own kernel. Remove its sdpa_kernel or sdp_kernel call.")};
  }
  // Compiled math attention leaves no operator of its own, and a replayed graph none at all.
  const bool mayBeHidden = (compilesAnywhere(settings) && contains(allowed, "math")) || facts.graphLaunches > 0;
  if (!ran.empty() || mayBeHidden) return {};
  return {notApplied("attention.backends had no effect: the model never called scaled_dot_product_attention.",
                     "Remove attention.backends, or for a transformers model set attention.implementation to sdpa.")};
}

Findings noteLostAttentionKernel(const CandidateResult& candidate, const CandidateResult& baseline) {
  const Settings& settings = candidate.settings;
  const auto same = [&](std::string_view key) { return settings.valueAt(key) == baseline.settings.valueAt(key); };
  const Words ran = candidate.ran.attention.value_or(Words());
  if (!(settings.compiles() || freezesPython(settings)) || !same(keys::attention::backends) ||
      !same(keys::attention::implementation) || !same(keys::precision::autocast) || !same(keys::precision::weights) ||
      baseline.ran.attention != Words{"flash"} || ran.empty() || contains(ran, "flash"))
    return {};
  return {
      {Finding::Weight::Note, "attention_became_masked",
       fmt::format("Attention became masked: the baseline runs flash attention, which takes no mask, and this runs {}.",
                   listed(ran, "and")),
       "While it is traced, the model cannot read its mask's values, and so passes a dense one. Give it no "
       "attention_mask if nothing is padded, and is_causal in place of a causal mask."}};
}

}  // namespace tb
