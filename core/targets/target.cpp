#include "core/targets/target.h"

#include <array>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/scalar.h"
#include "core/targets/accelerate/accelerate_target.h"
#include "core/targets/aitune/aitune_target.h"
#include "core/targets/automodel/automodel_target.h"
#include "core/targets/axolotl/axolotl_target.h"
#include "core/targets/easydel/easydel_target.h"
#include "core/targets/generation_config/generation_config_target.h"
#include "core/targets/llamafactory/llamafactory_target.h"
#include "core/targets/megatron/megatron_target.h"
#include "core/targets/python/python_target.h"
#include "core/targets/torch/torch_target.h"
#include "core/targets/transformers/transformers_target.h"
#include "core/targets/trl/trl_target.h"
#include "core/targets/tunebench/tunebench_target.h"

namespace tb {
namespace {

/// Parses a version into Release::number; 0 if it is invalid.
int releaseNumber(std::string_view version) {
  const Words parts = split(version.substr(version.starts_with('v') ? 1 : 0), '.');
  const auto part = [&](std::size_t index) { return typeScalar(parts[index]).integer().value_or(-1); };
  const bool fits = parts.size() > 1 && part(0) >= 0 && part(0) < 1000 && part(1) >= 0 && part(1) < 1000;
  return fits ? static_cast<int>(part(0) * 1000 + part(1)) : 0;
}

}  // namespace

std::string_view nameOf(FileFormat format) {
  return std::array{"yaml", "json", "flags", "python"}.at(static_cast<std::size_t>(format));
}

const Layout& Target::findLayout(std::string_view wanted, std::optional<FileFormat> format) const {
  Words offered;
  for (const Layout& layout : layouts) {
    const bool hasFormat = !format || std::ranges::count(layout.formats, *format) > 0;
    if (hasFormat && (wanted.empty() || layout.name == lowered(wanted))) return layout;
    Words formats;
    for (const FileFormat one : layout.formats) formats.emplace_back(nameOf(one));
    offered.push_back(fmt::format("{} (as {})", layout.name, listed(formats, "or")));
  }
  throw Error(
      Error::Kind::Usage, "unknown_layout",
      fmt::format("The {} target has no layout{}{}.", name, wanted.empty() ? "" : " called " + std::string(wanted),
                  format ? " in the format " + std::string(nameOf(*format)) : ""),
      fmt::format("Use {}.", listed(offered, "or")));
}

Release Target::findRelease(std::string_view version) const {
  if (version.empty()) return {};
  const int number = releaseNumber(version);
  if (number == 0) {
    throw Error(Error::Kind::Usage, "unknown_version", fmt::format("{} is not a version.", version),
                "Give the framework's release, such as 0.17 or 0.17.1.");
  }
  if (!releases.empty() && number < releaseNumber(releases.front())) {
    throw Error(Error::Kind::Usage, "unknown_version", fmt::format("The rules of {} {} are not known.", name, version),
                fmt::format("The oldest release with known rules is {}.", releases.front()));
  }
  return {number};
}

const std::vector<Target>& targets() {
  // Detection tries the targets in this order.
  static const std::vector<Target> kTargets{
      tunebenchTarget(), megatronTarget(),         automodelTarget(), aituneTarget(),       easydelTarget(),
      axolotlTarget(),   llamafactoryTarget(),     trlTarget(),       transformersTarget(), accelerateTarget(),
      torchTarget(),     generationConfigTarget(), pythonTarget()};
  return kTargets;
}

const Target& ownTarget() {
  return findTarget("tunebench");
}

const Target& findTarget(std::string_view name) {
  Words names;
  for (const Target& target : targets()) {
    if (target.name == lowered(name)) return target;
    names.push_back(target.name);
  }
  throw Error(Error::Kind::Usage, "unknown_target", fmt::format("This version has no target called {}.", name),
              fmt::format("Use {}.", listed(names, "or")));
}

}  // namespace tb
