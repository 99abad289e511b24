#pragma once

#include <string>

#include "core/machines/placement.h"

namespace tb::cli {

/// The arguments that every command takes.
struct Arguments {
  bool json = false;
  bool yes = false;  // answer yes to every prompt
  std::string python;
  std::string input;
  Words command;        // the user's, after --
  Placement placement;  // from --host and --slurm; placementOf() adds `python`
};

}  // namespace tb::cli
