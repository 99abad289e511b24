// ONNX Runtime, and its execution providers.

#include <fmt/core.h>

#include "core/backends/backend.h"

namespace tb {
namespace {

void findOnnxNeeds(Requirements& needs) {
  if (!runsOnOnnxRuntime(needs.settings)) return;
  const std::string provider = onnxProviderOf(needs.settings, needs.onGpu == true);
  const std::string key =
      needs.settings.isChanged(keys::onnxruntime::provider) ? keys::onnxruntime::provider : keys::runtime;
  const bool forGpu = provider != "cpu";
  const bool missing =
      needs.package(keys::runtime, "onnxruntime", forGpu ? "onnxruntime-gpu onnxscript" : "onnxruntime onnxscript") ||
      needs.package(keys::runtime, "onnxscript", "onnxscript");
  if (const Words& built = needs.capabilities.onnxProviders; !missing && !built.empty() && !contains(built, provider)) {
    needs.found.push_back({"missing_package", key,
                           fmt::format("This build of ONNX Runtime has no {} provider.", provider),
                           "Replace it with `pip uninstall onnxruntime && pip install onnxruntime-gpu`."});
  }
  if (forGpu) needs.gpu(key);
}

void checkOnnxRuntime(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!runsOnOnnxRuntime(settings)) {
    if (!settings.isChanged(keys::onnxruntime::provider)) return;
    report.add(Severity::Warning, "onnxruntime_disabled", {keys::onnxruntime::provider, "runtime"},
               "onnxruntime.provider has no effect unless the runtime is onnxruntime.",
               RuleReport::removing("Use the default", keys::onnxruntime::provider));
    return;
  }
  const auto refuse = [&](auto key, const char* reason) {
    if (settings.isChanged(key))
      report.add(Severity::Error, "not_for_runtime", {key, "runtime"}, reason,
                 RuleReport::removing("Use the default", key));
  };
  refuse(keys::attention::backends, "ONNX Runtime has attention kernels of its own.");
  refuse(keys::memory_format, "ONNX Runtime chooses its own memory formats.");
  refuse(keys::cuda_graph::impl, "ONNX Runtime launches on a stream of its own, which cuda_graph cannot capture.");
  if (settings.get(keys::onnxruntime::provider) == "tensorrt" && settings[keys::precision::tf32] == Value(false))
    refuse(keys::precision::tf32, "ONNX Runtime's TensorRT provider has no switch for TF32.");
}

std::vector<Move> onnxMoves(const MoveRequest& request) {
  const std::pair<std::string, Value> onnx{"runtime", "onnxruntime"};
  Value::Map plain{
      {keys::attention::backends, Value::list()}, {keys::memory_format, {}}, {keys::precision::quantization, "none"}};
  if (!request.onGpu)  // the CPU provider is tried only in float32
    plain.insert(plain.end(), {{keys::precision::autocast, {}}, {keys::precision::weights, {}}});
  const Words built = request.training ? Words() : request.capabilities.onnxProviders;
  std::vector<Move> moves;
  if (contains(built, request.onGpu ? "cuda" : "cpu")) moves.push_back({"onnx", {onnx}, "", plain});
  if (request.onGpu && contains(built, "tensorrt"))
    moves.push_back({"onnx-tensorrt", {onnx, {keys::onnxruntime::provider, "tensorrt"}}, "onnx", plain});
  return moves;
}

std::size_t nodeCount(const Value& nodes) {
  return static_cast<std::size_t>(nodes.integer().value_or(0));
}

/// Lists the providers that ran, with their share of the graph: "cuda (180 nodes), cpu (4 nodes)".
std::string describeProviders(const Applied& applied) {
  Words parts;
  for (const auto& [name, nodes] : applied[facts::onnx_providers].entries()) {
    if (nodes != Value(0))
      parts.push_back(nodes.isNull() ? name : fmt::format("{} ({})", name, counted(nodeCount(nodes), "node")));
  }
  return join(parts, ", ");
}

void judgeProviders(EffectReport& report) {
  const std::string wanted = onnxProviderOf(report.settings, report.onGpu);
  const std::string ran = describeProviders(report.applied);
  const Value& nodes = report.applied[facts::onnx_providers];
  const Value* own = nodes.find(wanted);
  std::size_t all = 0;
  for (const auto& entry : nodes.entries()) all += nodeCount(entry.second);
  if (own == nullptr || (*own == Value(0) && all > 0)) {
    report.notApplied(fmt::format("The {} provider was requested, but ONNX Runtime ran on {}.", wanted, ran),
                      own == nullptr ? "Its libraries did not load; the log says which. They must suit torch's CUDA."
                                     : "It took none of the model's operators. Use another provider.");
  } else if (2 * nodeCount(*own) < all) {
    report.findings.push_back({Finding::Weight::Note, "partly_applied",
                               fmt::format("ONNX Runtime gave most of the model to other providers: {}.", ran)});
  }
}

}  // namespace

bool runsOnOnnxRuntime(const Settings& settings) {
  return settings.get(keys::runtime) == "onnxruntime";
}

std::string onnxProviderOf(const Settings& settings, bool onGpu) {
  if (settings.isChanged(keys::onnxruntime::provider)) return settings.get(keys::onnxruntime::provider);
  return onGpu ? "cuda" : "cpu";
}

Backend onnx_runtime_backend() {
  return {
      .findRequirements = findOnnxNeeds,
      .checkRules = checkOnnxRuntime,
      .axis = "execution",
      .moves = onnxMoves,
      .proofs = {{facts::onnx_providers, keys::onnxruntime::provider, "Provider", judgeProviders, describeProviders}}};
}

}  // namespace tb
