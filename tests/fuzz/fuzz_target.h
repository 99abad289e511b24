#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string_view>

#include "core/base/error.h"

namespace tb::fuzz {

/// Each *_fuzz.cpp defines this. Any exception that leaves it is a finding.
void tryInput(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "Broken promise: %s\n", promise);
  std::abort();
}

/// An Error is the right answer to bad input, as long as it says something.
inline void mayRefuse(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    require(*error.what() != '\0', "an error has a cause");
  }
}

/// Writes a file into a folder that is this process's own, and goes when it ends.
inline std::filesystem::path scratchFile(const char* name, std::string_view content) {
  static const struct Folder {
    Folder() { require(::mkdtemp(path.data()) != nullptr, "there is a temporary folder"); }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::string path = std::filesystem::temp_directory_path() / "tunebench-fuzz-XXXXXX";
  } folder;
  std::filesystem::path file = std::filesystem::path(folder.path) / name;
  std::filesystem::remove(file);  // ext4 flushes a file that is truncated and written again
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace tb::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each program has one source
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  tb::fuzz::tryInput({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
