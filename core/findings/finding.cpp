#include "core/findings/finding.h"

#include <filesystem>

#include <fmt/core.h>

namespace tb {

std::string Finding::place() const {
  const std::string name = std::filesystem::path(file).filename().string();
  return line && !name.empty() ? fmt::format("{}:{}", name, *line) : name;
}

}  // namespace tb
