#include "core/backends/backend.h"

#include <fmt/core.h>

#include "core/document/yaml.h"

namespace tb {

#define BACKEND(make) Backend make();
#include "backends.inc"
#undef BACKEND

const std::vector<Backend>& backends() {
#define BACKEND(make) make(),
  static const std::vector<Backend> kBackends{
#include "backends.inc"
  };
#undef BACKEND
  return kBackends;
}

std::string Requirements::named(std::string_view key) const {
  return fmt::format("{}: {}", key, elided(toYamlLine(settings.valueAt(key)), 60));
}

bool Requirements::package(std::string_view key, std::string_view module, std::string_view install) {
  if (!capabilities.lacks(module)) return false;
  found.push_back({"missing_package", std::string(key),
                   fmt::format("{} needs {}, which this Python lacks.", named(key), module),
                   fmt::format("Install it with `pip install {}`.", install)});
  return true;
}

void Requirements::gpu(std::string_view key) {
  if (onGpu == false)
    found.push_back({"needs_gpu", std::string(key), named(key) + " needs an NVIDIA GPU.", "Run on a GPU."});
}

void EffectReport::notApplied(std::string message, std::string fix) {
  findings.push_back({Finding::Weight::Fallback, "setting_not_applied", std::move(message), std::move(fix)});
}

std::vector<UnmetRequirement> unmetRequirements(const Settings& settings, const Capabilities& capabilities,
                                                std::optional<bool> onGpu) {
  Requirements needs{settings, capabilities, onGpu};
  for (const Backend& backend : backends()) {
    if (backend.findRequirements != nullptr) backend.findRequirements(needs);
  }
  return std::move(needs.found);
}

bool isPackagedCompiler(std::string_view name) {
  return std::ranges::any_of(backends(), [&](const Backend& one) { return contains(one.compilers, name); });
}

std::vector<Move> backendMoves(std::string_view axis, const MoveRequest& request) {
  std::vector<Move> moves;
  for (const Backend& backend : backends()) {
    if (backend.axis == axis) std::ranges::move(backend.moves(request), std::back_inserter(moves));
  }
  return moves;
}

std::string countedShare(std::optional<std::int64_t> part, std::optional<std::int64_t> whole, std::string_view noun) {
  return fmt::format("{} of {}", part.value_or(0), counted(static_cast<std::size_t>(whole.value_or(0)), noun));
}

}  // namespace tb
