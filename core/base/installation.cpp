#include "core/base/installation.h"

namespace tb {

std::string_view version() {
  return TUNEBENCH_VERSION;
}

std::filesystem::path programFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

std::filesystem::path sharedFolder() {
  return programFolder().parent_path() / "share" / "tunebench";
}

}  // namespace tb
