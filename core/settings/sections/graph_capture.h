#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/text.h"
#include "core/document/diagnostic.h"
#include "core/settings/schema/field_values.h"

namespace tb {

// Megatron-Core's rules for CUDA graphs, which apply to our own cuda_graph section too. The paths of diagnostics and of
// their fixes are field names of its TransformerConfig.

/// What CUDA graphs capture, in the terms of Megatron's cuda_graph_impl and cuda_graph_modules.
struct GraphCapture {
  std::string impl = "none";
  Words modules = {};               // empty means the whole layer
  std::string inferenceScope = {};  // empty unless it was chosen
  std::int64_t warmupSteps = 3;

  static GraphCapture of(const Settings& settings);

  bool perLayer() const { return impl == "local" || impl == "transformer_engine"; }
  bool has(std::string_view module) const { return contains(modules, module); }
  std::string scopeInForce() const;
  /// A copy with the modules really captured: `local` cannot separate moe_router from moe_preprocess, and takes both.
  GraphCapture withModulesInForce() const;
};

std::optional<Diagnostic> checkInferenceScope(const GraphCapture& capture);

struct CapturedJob {
  Value fields = {};         // the rest of its TransformerConfig
  bool expertsKnown = true;  // if false, a model without num_moe_experts may still have experts
  bool before018 = false;    // selects the rules of release 0.17
};

/// The first error that Megatron would raise for this capture, if any.
std::optional<Diagnostic> checkCapture(const GraphCapture& capture, const CapturedJob& job);

/// Warns of a capture that Megatron accepts but that cannot work: experts whose shapes vary.
std::optional<Diagnostic> warnAboutCapture(const GraphCapture& capture, const Value& job);

}  // namespace tb
