#include "core/base/own_outputs.h"

#include <fmt/core.h>

#include "core/base/sha256.h"

namespace tb {
namespace {

constexpr std::size_t kDigestedBytes = 16 << 20;  // a trace can take gigabytes

fs::path entryOf(const fs::path& path) {
  return dataFolder() / "outputs" / sha256(fs::canonical(path).string());
}

std::string stampOf(const fs::path& path) {
  const std::size_t size = fs::file_size(path);
  return fmt::format("{} {}", size, sha256(readHead(path, std::min(size, kDigestedBytes))));
}

}  // namespace

void rememberOutput(const fs::path& path) {
  try {
    if (!isFile(path)) return;
    makeFolder(entryOf(path).parent_path());
    writeFile(entryOf(path), stampOf(path));
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it then counts as the user's
  }
}

bool isFreeToReplace(const fs::path& path) {
  if (!isFile(path) || fs::is_empty(path)) return true;
  return isFile(entryOf(path)) && readFile(entryOf(path), kDigestedBytes) == stampOf(path);
}

}  // namespace tb
