#include "core/tuning/evidence_findings.h"

#include <fmt/core.h>

#include "core/settings/backends.h"
#include "core/settings/rank_rules.h"
#include "core/settings/rules.h"
#include "core/tuning/gpu_findings.h"
#include "core/tuning/matmul_shares.h"

namespace tb {
namespace {

constexpr auto kFallback = Finding::Weight::Fallback;
constexpr auto kFailure = Finding::Weight::Failure;
constexpr double kNegligibleShare = 0.05;

Finding notApplied(std::string message, std::string fix) {
  return {kFallback, "setting_not_applied", std::move(message), std::move(fix)};
}

/// For the common breaks that no setting mends; otherwise empty.
const char* howToRewrite(const Note& graphBreak) {
  if (contains(graphBreak.message, "Data-dependent branching"))
    return "Choose between tensors with torch.where, or between branches with torch.cond.";
  if (contains(graphBreak.details, "`print`"))
    return "Remove the print, or skip it while torch.compiler.is_compiling().";
  return "";
}

}  // namespace

std::pair<Status, Findings> screen(const Candidate& candidate, const Venue& venue) {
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
          {kFailure, "not_supported", unsupportedMessage(*field, settings[field->key]), "Use the default."});
    }
  }
  for (const Diagnostic& one : candidate.diagnostics) {
    if (one.code == kMeshUnavailableCode)
      findings.push_back({kFailure, one.code, one.message, sentence(one.fix->title)});
  }
  if (settings.compiles() && settings["compile.backend"].text() == "cudagraphs" && !venue.onGpu) {
    findings.push_back(
        {kFailure, "needs_gpu", "The cudagraphs backend needs an NVIDIA GPU.", "Use inductor, or run on a GPU."});
  }
  if (settings.isChanged("cuda_graph.impl") && !venue.onGpu) {
    findings.push_back({kFailure, "needs_gpu", "CUDA graphs need an NVIDIA GPU.", "Run on a GPU."});
  }
  for (const Obstacle& obstacle : obstaclesTo(settings, venue.capabilities, venue.onGpu))
    findings.push_back({kFailure, obstacle.code, obstacle.message, obstacle.remedy});
  if (!findings.empty()) return {Status::Unavailable, findings};

  for (const Diagnostic& diagnostic : candidate.diagnostics) {
    if (settings.compiles() && diagnostic.code == "ignored_by_backend")
      findings.push_back(notApplied(diagnostic.message, "Remove it, or use inductor."));
    if (diagnostic.code == "only_in_training" || diagnostic.code == "onnxruntime_disabled")
      findings.push_back(notApplied(diagnostic.message, "Remove it."));
  }
  return {Status::Pending, findings};
}

bool freezesPython(const Settings& settings) {
  return settings.isChanged("runtime") || asksForCudaGraphs(settings, Capabilities::builtIn());
}

bool timesWhilePreparing(const Settings& settings, bool onGpu) {
  Words names{settings["compile.mode"].text()};
  for (const char* key : {"compile.options", "torch_config"}) {
    for (const auto& [name, value] : settings[key].entries()) {
      if (value != Value(false)) names.push_back(name);
    }
  }
  const auto tunes = [](const std::string& name) {
    return contains(name, "autotun") || contains(name, "coordinate_descent") || contains(name, "benchmark");
  };
  // TensorRT, ONNX Runtime and AOTInductor time their kernels on a GPU, and another backend may.
  const bool foreign = settings.compiles() && !contains(Words{"inductor", "cudagraphs", "eager", "aot_eager"},
                                                        settings["compile.backend"].text());
  return std::ranges::any_of(names, tunes) || foreign || (onGpu && settings.isChanged("runtime"));
}

Findings noteEvidence(const Evidence& evidence) {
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

Findings findFallbacks(const Settings& settings, const Evidence& evidence, const Venue& venue) {
  Findings findings;
  if (settings.compiles() && evidence.graphs == 0) {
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
  if (compilesCudaGraphs(settings, venue.capabilities) && !venue.onGpu) {
    findings.push_back(
        notApplied("CUDA graphs were requested, but a CPU has none.", "Run on a GPU, or use a mode without them."));
    const std::string& mode = settings["compile.mode"].text();
    if (mode == "reduce-overhead") findings.back().remedy.set("compile.mode", Settings()["compile.mode"]);
    if (mode == "max-autotune") findings.back().remedy.set("compile.mode", "max-autotune-no-cudagraphs");
  } else if (compilesCudaGraphs(settings, venue.capabilities) && evidence.cudaGraphSkips > 0) {
    findings.push_back(notApplied("CUDA graphs were requested, but the compiler skipped some.",
                                  "The log gives the reason after \"skipping cudagraphs\"."));
  }
  if (settings["precision.tf32"].isTrue() && !venue.onGpu) {
    findings.push_back(
        notApplied("TF32 was requested, but a CPU has none.", "Run on a GPU, or remove precision.tf32."));
    findings.back().remedy.set("precision.tf32", Value());
  }
  return findings;
}

Findings findUnusedPrecision(const Settings& settings, const Ran& traced) {
  const std::string& wanted =
      settings[settings.isChanged("precision.autocast") ? "precision.autocast" : "precision.weights"].text();
  const Words ran = traced.matmulDtypes.value_or(Words());
  if (!wanted.ends_with("float16") || ran.empty() || contains(ran, wanted)) return {};
  if (traced.matmulShares[kUnknownDtype].number() > kNegligibleShare) return {};  // those may be in that dtype
  if (contains(ran, "int8") || contains(ran, "float8")) return {};                // quantization has gone lower still
  if (runsOnOnnxRuntime(settings)) {
    return {notApplied(fmt::format("{} was requested, but ONNX Runtime multiplied in {}.", wanted, listed(ran, "or")),
                       "This provider has no such kernels. Use float32, or run on a GPU.")};
  }
  return {notApplied(fmt::format("{} was requested, but every matrix product ran in {}.", wanted, listed(ran, "or")),
                     "The model chooses its own dtype. Remove its casts, or its autocast(enabled=False).")};
}

Findings findOtherAttention(const Settings& settings, const TraceFacts& facts) {
  const Words allowed = settings["attention.backends"].texts();
  if (allowed.empty()) return {};
  if (!facts.attentionKernels) {
    return {{kFallback, "setting_unconfirmed", "Without a trace, it is unknown which attention kernel ran.",
             "Mend what kept it from being traced."}};
  }
  const Words& ran = *facts.attentionKernels;
  if (std::any_of(ran.begin(), ran.end(), [&](const std::string& kernel) { return !contains(allowed, kernel); })) {
    return {
        notApplied(fmt::format("{} attention was requested, but {} ran.", listed(allowed, "or"), listed(ran, "and")),
                   "The model chooses its own kernel. Remove its sdpa_kernel or sdp_kernel call.")};
  }
  // Compiled math attention leaves no operator of its own, and a replayed graph none at all.
  const bool mayBeHidden = (settings.compiles() && contains(allowed, "math")) || facts.graphLaunches > 0;
  if (!ran.empty() || mayBeHidden) return {};
  return {notApplied("attention.backends had no effect: the model never called scaled_dot_product_attention.",
                     "Remove attention.backends, or for a transformers model set attention.implementation to sdpa.")};
}

Findings noteLostAttentionKernel(const CandidateResult& candidate, const CandidateResult& baseline) {
  const Settings& settings = candidate.settings;
  const auto same = [&](const char* key) { return settings[key] == baseline.settings[key]; };
  const Words ran = candidate.ran.attention.value_or(Words());
  if (!(settings.compiles() || freezesPython(settings)) || !same("attention.backends") ||
      !same("attention.implementation") || !same("precision.autocast") || !same("precision.weights") ||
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
