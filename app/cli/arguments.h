#pragma once

#include <string>

namespace tb::cli {

/// What every command takes.
struct Arguments {
  bool json = false;
  std::string python;
  std::string input;
};

}  // namespace tb::cli
