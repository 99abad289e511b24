#pragma once

#include <filesystem>
#include <string_view>

namespace tb {

std::string_view version();
/// The folder of the running program.
std::filesystem::path programFolder();
/// The folder that holds `python` and `examples`. It is relative to the program, so an installation can be moved.
std::filesystem::path sharedFolder();

}  // namespace tb
