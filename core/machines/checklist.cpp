#include "core/machines/checklist.h"

#include <cstdio>

#include <fmt/core.h>

#include "core/base/units.h"

namespace tb {
namespace {

using enum Check::State;

Check checkTorch(const Capabilities& capabilities) {
  const std::string& cuda = capabilities.cudaVersion;
  const std::string detail =
      capabilities.torchVersion + (cuda.empty() ? ", built without CUDA" : ", built for CUDA " + cuda);
  const Words numbers = split(capabilities.torchVersion + ".0", '.');
  const std::pair release(std::strtol(numbers[0].c_str(), nullptr, 10), std::strtol(numbers[1].c_str(), nullptr, 10));
  if (release >= std::pair(2L, 11L)) return {"PyTorch", Ok, detail};
  return {"PyTorch", Broken, detail, "tunebench needs 2.11 or later: pip install --upgrade torch"};
}

Check checkCompiler(const Capabilities& capabilities) {
  if (capabilities.compiler.empty()) {
    return {"Compiler", Missing, "none found, so Inductor cannot run", "Install g++, or name a compiler in CXX."};
  }
  if (capabilities.hasPythonHeaders) return {"Compiler", Ok, capabilities.compiler};
  return {"Compiler", Missing, "Python.h is missing, so Inductor cannot run", "Install python3-dev."};
}

Check checkGpu(const Capabilities& capabilities) {
  Words names;
  for (const Gpu& gpu : capabilities.gpus) {
    names.push_back(fmt::format("{} ({})", gpu.name, formatBytes(static_cast<double>(gpu.memoryBytes))));
  }
  if (!names.empty()) return {"GPU", Ok, join(names, ", ")};
  if (!capabilities.gpuProblem.empty()) return {"GPU", Broken, capabilities.gpuProblem, kMatchTheDriver};
  return {"GPU", Missing, "none visible, so models run on the CPU",
          capabilities.cudaVersion.empty() ? "For a GPU, install a CUDA build of torch."
                                           : "If there is one, check nvidia-smi and CUDA_VISIBLE_DEVICES."};
}

Check checkBackends(const Capabilities& capabilities) {
  Words found;
  for (const auto& [name, version] : capabilities.packages.entries()) {
    if (version.isText()) found.push_back(name + " " + version.text());
  }
  return {"Backends", Ok, found.empty() ? "torch's own" : "torch's own, " + join(found, ", ")};
}

}  // namespace

std::vector<Check> checklist(const std::string& python, const Capabilities& capabilities) {
  std::vector<Check> checks{
      {"Python", Ok, fmt::format("{} at {}", capabilities.pythonVersion, python)},
      checkTorch(capabilities),
      capabilities.transformersVersion.empty()
          ? Check{"transformers", Missing, "not installed, so only model files load", "pip install transformers"}
          : Check{"transformers", Ok, capabilities.transformersVersion},
      checkBackends(capabilities),
      checkCompiler(capabilities),
      {"CPU", Ok,
       fmt::format("{}, {}", capabilities.cpuName, counted(static_cast<std::size_t>(capabilities.threads), "thread"))},
      checkGpu(capabilities)};
  if (!capabilities.gpus.empty()) {
    checks.push_back(capabilities.tracesGpu ? Check{"CUPTI", Ok, "available to torch.profiler"}
                                            : Check{"CUPTI", Missing, "torch.profiler cannot record kernels",
                                                    "Install a torch that was built with Kineto, such as PyPI's."});
  }
  return checks;
}

std::vector<Check> checklist(const Error& failure) {
  if (failure.code().starts_with("ssh_")) return {{"SSH", Broken, failure.what(), failure.remedy()}};
  return {{contains(failure.code(), "torch") ? "PyTorch" : "Python", Broken, failure.what(), failure.remedy()}};
}

}  // namespace tb
