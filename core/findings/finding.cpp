#include "core/findings/finding.h"

#include <filesystem>

#include <fmt/core.h>

namespace tb {

std::string Finding::place() const {
  // A library has many a utils.py, so its files are named as they are imported.
  constexpr std::string_view kLibraries = "-packages/";
  const std::size_t library = file.rfind(kLibraries);
  const bool isLibrarys = library != std::string::npos &&
                          (file.substr(0, library).ends_with("/site") || file.substr(0, library).ends_with("/dist"));
  const std::string name =
      isLibrarys ? file.substr(library + kLibraries.size()) : std::filesystem::path(file).filename().string();
  return line && !name.empty() ? fmt::format("{}:{}", name, *line) : name;
}

}  // namespace tb
