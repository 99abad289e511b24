#include "core/measure/findings/remedies.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/secrets.h"

namespace tb {
namespace {

constexpr std::int64_t kLinesAround = 2;
constexpr std::size_t kMaxSourceBytes = 16 << 20;
constexpr std::size_t kLongestLine = 200;

struct Remedy {
  std::string_view key = {};
  Value value = {};
  const char* words = nullptr;  // replaces the finding's own advice
};

Remedy remedyFor(const Finding& finding, const Settings& settings, bool onGpu) {
  const bool half = settings.get(keys::precision::autocast) == "float16";
  if (finding.code == "graph_break" && settings.get(keys::training::activation_checkpointing) &&
      contains(finding.message, "Unsafe side effect")) {
    Value flags = settings[keys::torch_config];
    flags.set("torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint", true);
    return {"torch_config", flags,
            "A checkpointed layer changes a Python object. If the backward pass can do without that, set "
            "torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint in torch_config."};
  }
  if (finding.code == "graph_break" && finding.weight == Finding::Weight::Failure)
    return {keys::compile::fullgraph, false};
  if (finding.code == "graph_break" && contains(finding.message, "Tensor.item()")) {
    return {keys::compile::capture_scalar_outputs, true, "Set compile.capture_scalar_outputs to true."};
  }
  if (finding.code == "recompile_limit" && contains(finding.details, "size mismatch")) {
    return {keys::compile::dynamic, true, "The shapes vary. Set compile.dynamic to true."};
  }
  if (finding.code == "no_attention_kernel") {
    Words backends = settings.get(keys::attention::backends);
    if (backends.empty() || contains(backends, "math")) return {};
    // On a GPU the efficient kernel takes masks and float32, and is far ahead of math.
    backends.emplace_back(onGpu && !contains(backends, "efficient") ? "efficient" : "math");
    return {keys::attention::backends, backends};
  }
  if (finding.weight != Finding::Weight::Failure) return {};
  if (finding.code == "non_finite" && half) return {keys::precision::autocast, "bfloat16"};
  if (finding.code == "non_finite" && settings.get(keys::precision::weights) == "float16")
    return {keys::precision::weights, "bfloat16"};
  return {};
}

void addExcerpt(Finding& finding) {
  if (!finding.line || !isFile(finding.file)) return;
  try {
    const Words lines = split(readFile(finding.file, kMaxSourceBytes), '\n');
    finding.excerptLine = std::max<std::int64_t>(1, *finding.line - kLinesAround);
    for (auto line = finding.excerptLine; line <= std::min(*finding.line + kLinesAround, std::ssize(lines)); ++line) {
      const std::string& text = lines[static_cast<std::size_t>(line - 1)];
      finding.excerpt.push_back(elided(withoutSecrets(text.substr(0, text.find('\r'))), kLongestLine));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the finding is shown without an excerpt
  }
}

}  // namespace

void addRemedyAndExcerpt(Finding& finding, const Settings& settings, bool onGpu) {
  addExcerpt(finding);
  const Remedy remedy = remedyFor(finding, settings, onGpu);
  if (remedy.key.empty() || settings.valueAt(remedy.key) == remedy.value) return;
  finding.remedy.erasePath({keys::modules});  // a change for the whole model is the simpler remedy
  finding.remedy.set(remedy.key, remedy.value);
  if (remedy.words != nullptr) finding.fix = remedy.words;
}

Settings mended(Settings settings, const Finding& finding) {
  for (const auto& [key, value] : finding.remedy.entries()) {
    if (findField(settingsFields(), key) != nullptr) settings.setAt(key, value);  // may be from a newer release
  }
  return settings;
}

}  // namespace tb
