#pragma once

#include <string>

#include "core/tuning/placement.h"

namespace tb::cli {

/// What every command takes.
struct Arguments {
  bool json = false;
  bool yes = false;  // to every question
  std::string python;
  std::string input;
  Placement placement;  // of the commands that have its options; `python` is not part of it yet
};

}  // namespace tb::cli
