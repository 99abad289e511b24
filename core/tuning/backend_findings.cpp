#include "core/tuning/backend_findings.h"

#include <fmt/core.h>

#include "core/settings/backends.h"

namespace tb {
namespace {

using enum Finding::Weight;

/// Rounding to bfloat16 gives about 0.01, and a real fault about 1.
constexpr double kUpdateTolerance = 0.05;

std::size_t countOf(const Value& value) {
  return static_cast<std::size_t>(value.integer().value_or(0));
}

/// "12 of 13 linear layers".
std::string share(const Value& part, const Value& whole, std::string_view noun) {
  return fmt::format("{} of {}", countOf(part), counted(countOf(whole), noun));
}

/// "cuda (180 nodes), cpu (4 nodes)".
std::string describeProviders(const Value& providers) {
  Words parts;
  for (const auto& [name, nodes] : providers.entries()) {
    if (nodes != Value(0))
      parts.push_back(nodes.isNull() ? name : fmt::format("{} ({})", name, counted(countOf(nodes), "node")));
  }
  return join(parts, ", ");
}

/// Each member judges one setting by its fact, which is known.
struct Judge {
  const Settings& settings;
  const Value& applied;
  bool onGpu;
  Findings findings = {};

  void notApplied(std::string message, std::string fix) {
    findings.push_back({Fallback, "setting_not_applied", std::move(message), std::move(fix)});
  }

  void providers(const Value& nodes) {
    const std::string wanted = onnxProviderOf(settings, onGpu);
    const Value* own = nodes.find(wanted);
    std::size_t all = 0;
    for (const auto& entry : nodes.entries()) all += countOf(entry.second);
    if (own == nullptr || (*own == Value(0) && all > 0)) {
      notApplied(
          fmt::format("The {} provider was requested, but ONNX Runtime ran on {}.", wanted, describeProviders(nodes)),
          own == nullptr ? "Its libraries did not load; the log says which. They must suit torch's CUDA."
                         : "It took none of the model's operators. Use another provider.");
    } else if (2 * countOf(*own) < all) {
      findings.push_back(
          {Note, "partly_applied",
           fmt::format("ONNX Runtime gave most of the model to other providers: {}.", describeProviders(nodes))});
    }
  }

  void engines(const Value& count) {
    if (countOf(count) > 0) return;
    notApplied("Torch-TensorRT built no engine, so PyTorch ran the model.",
               "The log has its reasons. For a small model, set compile.options to {min_block_size: 1}.");
  }

  void quantization(const Value& layers) {
    if (countOf(layers) == 0) {
      notApplied("Quantization was requested, but no quantized layer ran.",
                 "torchao quantizes only torch.nn.Linear. Remove precision.quantization.");
      return;
    }
    findings.push_back({Note, "lossy",
                        fmt::format("It runs with {} quantized, and so has a wider limit for its outputs.",
                                    share(layers, applied["linear_layers"], "linear layer")),
                        "Measure your task's accuracy before you ship it."});
  }

  void attention(const Value& ran) {
    const std::string& wanted = settings["attention.implementation"].text();
    // Eager attention is the model's own code, which shows only by the absence of any other.
    if (wanted == "eager" ? ran.items().empty() : contains(ran.texts(), wanted)) return;
    notApplied(fmt::format("{} attention was requested, but {}.", wanted,
                           ran.items().empty() ? "the model never called it" : listed(ran.texts(), "and") + " ran"),
               "Remove attention.implementation.");
  }

  void memoryFormat(const Value& convolutions) {
    if (countOf(convolutions) > 0) return;
    notApplied("channels_last was requested, but no convolution ran in it.",
               "It is for torch.nn.Conv2d and Conv3d. Remove memory_format.");
  }

  void checkpointing(const Value& modules) {
    if (countOf(modules) > 0) return;
    notApplied("Activation checkpointing was requested, but the backward pass recomputed nothing.",
               "The model's layers are frozen or unused. Remove training.activation_checkpointing.");
  }

  void optimizer(const Value& ran) {
    const Value& wanted = settings["training.optimizer"];
    if (ran != wanted) {
      notApplied(fmt::format("The {} optimizer was requested, but the {} one ran.", wanted.text(), ran.text()),
                 "Check that TORCHDYNAMO_DISABLE is not set. The log may give a reason.");
    }
    if (const auto error = applied["update_error"].number(); error > kUpdateTolerance) {
      findings.push_back({Failure, "update_mismatch",
                          fmt::format("The optimizer's update differs from plain AdamW's by {:.2g}; the limit is {}.",
                                      *error, kUpdateTolerance),
                          "Use another training.optimizer."});
    }
  }
};

struct Proof {
  const char* fact;
  const char* key;
  const char* label;
  void (Judge::*judge)(const Value&);
  std::string (*describe)(const Value& fact, const Value& applied);
};

constexpr Proof kProofs[] = {
    {"onnx_providers", "onnxruntime.provider", "Provider", &Judge::providers,
     [](const Value& fact, const Value&) { return describeProviders(fact); }},
    {"tensorrt_engines", "compile.backend", "TensorRT", &Judge::engines,
     [](const Value& fact, const Value&) { return counted(countOf(fact), "engine"); }},
    {"attention_implementations", "attention.implementation", "Attention code", &Judge::attention,
     [](const Value& fact, const Value&) {
       return fact.items().empty() ? std::string("the model's own") : join(fact.texts(), ", ");
     }},
    {"quantized_layers", "precision.quantization", "Quantization", &Judge::quantization,
     [](const Value& fact, const Value& all) { return share(fact, all["linear_layers"], "linear layer"); }},
    {"channels_last_convolutions", "memory_format", "Memory format", &Judge::memoryFormat,
     [](const Value& fact, const Value& all) { return share(fact, all["convolutions"], "convolution"); }},
    {"recomputed_modules", "training.activation_checkpointing", "Checkpointing", &Judge::checkpointing,
     [](const Value& fact, const Value&) { return counted(countOf(fact), "module") + " recomputed"; }},
    {"optimizer", "training.optimizer", "Optimizer", &Judge::optimizer,
     [](const Value& fact, const Value&) { return fact.text(); }},
};

}  // namespace

Findings judgeApplied(const Settings& settings, const Value& applied, bool onGpu) {
  Judge judge{settings, applied, onGpu};
  for (const Proof& proof : kProofs) {
    const Value* fact = applied.find(proof.fact);
    if (fact == nullptr) continue;
    if (fact->isNull()) {
      judge.findings.push_back({Fallback, "setting_unconfirmed",
                                fmt::format("It is unknown whether {} took effect.", proof.key),
                                "The log says why the model could not be watched."});
    } else {
      (judge.*proof.judge)(*fact);
    }
  }
  if (applied["cache_turned_off"].isTrue()) {
    judge.findings.push_back({Finding::Weight::Note, "cache_off",
                              "It ran without the key-value cache, which a graph, an export or a layer that is "
                              "compiled alone cannot follow.",
                              "In your job, set the model's config.use_cache to False."});
  }
  return std::move(judge.findings);
}

double quantizationTolerance(const Settings& a, const Settings& b) {
  const auto limit = [](const Quantization* scheme) { return scheme != nullptr ? scheme->tolerance : 0; };
  return std::max(limit(quantizationOf(a)), limit(quantizationOf(b)));
}

std::vector<Fact> backendFacts(const CandidateResult& candidate) {
  std::vector<Fact> facts;
  for (const Proof& proof : kProofs) {
    const Value* fact = candidate.applied.find(proof.fact);
    if (fact == nullptr) continue;
    const Value& wanted = candidate.settings[proof.key];
    facts.push_back({proof.label,
                     wanted.isText()   ? wanted.text()
                     : wanted.isNull() ? "auto"
                                       : "yes",
                     fact->isNull() ? "unknown" : proof.describe(*fact, candidate.applied)});
  }
  return facts;
}

}  // namespace tb
