#pragma once

#include "core/findings/finding.h"
#include "core/settings/sections/rule_report.h"

namespace tb {

/// Why valid settings cannot run on a machine.
struct UnmetRequirement {
  std::string code;  // "missing_package", "needs_gpu" or "not_supported"
  std::string key;
  std::string message;
  std::string remedy;
};

/// Collects the packages and hardware that settings need and the machine lacks. Anything unprobed counts as present.
struct Requirements {
  const Settings& settings;
  const Capabilities& capabilities;
  std::optional<bool> onGpu;
  std::vector<UnmetRequirement> found = {};

  /// Records an obstacle, and returns true, if Python lacks `module`. `install` is what follows "pip install".
  bool package(std::string_view key, std::string_view module, std::string_view install);
  void gpu(std::string_view key);
  /// A setting and its value, for a message: "compile.backend: tvm".
  std::string named(std::string_view key) const;
};

/// One choice that `tune` can try along an axis of its search.
struct Move {
  std::string label;          // empty for PyTorch's default
  Value::Map settings;        // by dotted key
  std::string buildsOn = {};  // the label of a move that must do well before this one is worth trying
  Value::Map alongside = {};  // settings from other axes that this move requires
  std::string needs = {};     // a trait that the model must have, as the runner names it
  bool turnsOff = false;      // its settings are defaults to spell out, in place of a script's own
  std::string unless = {};    // a trait that rules it out

  /// Whether the model's traits allow it, according to the facts recorded for the baseline.
  bool suits(const Applied& applied) const {
    const Words traits = applied.get(facts::traits);
    return (needs.empty() || contains(traits, needs)) && !contains(traits, unless);
  }
};

struct MoveRequest {
  const Capabilities& capabilities;
  bool onGpu;
  bool training;
  std::vector<Settings> candidates;  // those that the study lists
};

/// Collects the findings on whether a candidate's settings took effect.
struct EffectReport {
  const Settings& settings;
  const Applied& applied;
  bool onGpu;
  Findings findings = {};

  void notApplied(std::string message, std::string fix);
};

/// Checks a fact from the runner to show that a setting took effect. Both functions run only if the fact is known.
struct EffectCheck {
  std::string_view fact;
  std::string_view key;
  const char* label;
  void (*judge)(EffectReport& report);
  std::string (*describe)(const Applied& applied);
};

/// The requirements, rules and search moves of one backend. NAME_backend.cpp defines NAME_backend(), and the build
/// registers it. Its Python side is in the tunebench package's _backends folder.
struct Backend {
  Words compilers = {};  // the values of compile.backend that select it
  void (*findRequirements)(Requirements& needs) = nullptr;
  void (*checkRules)(RuleReport& report) = nullptr;
  std::string_view axis = {};  // the search axis that its moves belong to
  std::vector<Move> (*moves)(const MoveRequest& request) = nullptr;
  std::vector<EffectCheck> proofs = {};
};

const std::vector<Backend>& backends();

/// Asks every backend why these settings cannot run here. `onGpu` is empty if the device is unknown.
std::vector<UnmetRequirement> unmetRequirements(const Settings& settings, const Capabilities& capabilities,
                                                std::optional<bool> onGpu);
/// Whether this value of compile.backend is provided by a known optional package.
bool isPackagedCompiler(std::string_view name);
std::vector<Move> backendMoves(std::string_view axis, const MoveRequest& request);

/// Formats a part of a total: "12 of 13 linear layers".
std::string countedShare(std::optional<std::int64_t> part, std::optional<std::int64_t> whole, std::string_view noun);

// Queries about particular backends, for the targets and the output check. Each is defined in its backend's file.

bool compilesWithTensorRt(const Settings& settings);
bool runsOnOnnxRuntime(const Settings& settings);
/// The ONNX Runtime execution provider that the settings select: "cpu", "cuda" or "tensorrt".
std::string onnxProviderOf(const Settings& settings, bool onGpu);
/// Whether the settings select a torchao quantization scheme that this version knows.
bool quantizes(const Settings& settings);
/// The output tolerance for comparing two candidates: that of the coarser quantization, or 0 if neither is quantized.
double quantizationTolerance(const Settings& a, const Settings& b);

}  // namespace tb
