#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/text.h"
#include "core/document/diagnostic.h"
#include "core/settings/field_values.h"

namespace tb {

// Megatron-Core's rules for CUDA graphs, which hold for our own cuda_graph section too. The paths of findings and of
// their fixes are the names of its TransformerConfig's fields.

/// What is captured, in today's vocabulary.
struct GraphCapture {
  std::string impl = "none";
  Words modules = {};               // none stands for the whole layer
  std::string inferenceScope = {};  // empty unless it was chosen
  std::int64_t warmupSteps = 3;

  static GraphCapture of(const Settings& settings);

  bool perLayer() const { return impl == "local" || impl == "transformer_engine"; }
  bool has(std::string_view module) const { return contains(modules, module); }
  std::string scopeInForce() const;
  /// `local` cannot tell moe_router from moe_preprocess, and so captures both.
  GraphCapture withModulesInForce() const;
};

std::optional<Diagnostic> checkInferenceScope(const GraphCapture& capture);

struct CapturedJob {
  Value fields = {};         // the rest of its TransformerConfig
  bool expertsKnown = true;  // otherwise a model without num_moe_experts may still have them
  bool before018 = false;    // selects the rules of release 0.17
};

/// The first thing that Megatron refuses in this capture.
std::optional<Diagnostic> checkCapture(const GraphCapture& capture, const CapturedJob& job);

/// What Megatron accepts, though it cannot work.
std::optional<Diagnostic> doubtCapture(const GraphCapture& capture, const Value& job);

}  // namespace tb
