#pragma once

#include <filesystem>
#include <string_view>

namespace tb {

std::string_view version();
/// The folder of the running program.
std::filesystem::path programFolder();
/// Holds `python` and `examples`. Found from the program, so that an installation can be moved.
std::filesystem::path sharedFolder();

}  // namespace tb
