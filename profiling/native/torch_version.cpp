#include "profiling/native/torch_version.h"

#include <filesystem>
#include <fstream>

#include <dlfcn.h>
#include <link.h>

#include "profiling/native/failure.h"

namespace tb::native {
namespace {

/// The loaded libtorch's version, from version.py above its folder, since the library cannot be asked.
std::string loadedVersion() {
  void* library = ::dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  link_map* map = nullptr;
  if (library == nullptr || ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return "unknown";
  std::ifstream file(std::filesystem::path(map->l_name).parent_path().parent_path() / "version.py");
  for (std::string line; std::getline(file, line);) {
    const std::size_t open = line.find_first_of("'\"");
    if (line.starts_with("__version__") && open != std::string::npos) {
      return line.substr(open + 1, line.find_last_of("'\"") - open - 1);
    }
  }
  return "unknown";
}

}  // namespace

std::string requireMatchingTorch() {
  std::string loaded = loadedVersion();
  if (loaded == BUILT_FOR_TORCH) return loaded;
  throw Failure("no_native_runner", "it was built for torch " BUILT_FOR_TORCH ", and the one in use is " + loaded);
}

}  // namespace tb::native
