// Other torch.compile backends, for which the only check is that their package is installed.

#include "core/backends/backend.h"

namespace tb {
namespace {

void findCompilerPackage(Requirements& needs) {
  constexpr auto key = keys::compile::backend;
  const std::string name = needs.settings.compiles() ? needs.settings.get(key) : "";
  if (name == "openxla" || name == "openxla_eval") needs.package(key, "torch_xla", "torch-xla");
  if (name == "openvino") needs.package(key, "openvino", "openvino");
  if (name == "tvm") needs.package(key, "tvm", "apache-tvm");
}

}  // namespace

Backend other_compilers_backend() {
  return {.compilers = {"openxla", "openxla_eval", "openvino", "tvm"}, .findRequirements = findCompilerPackage};
}

}  // namespace tb
