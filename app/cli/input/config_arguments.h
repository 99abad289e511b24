#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "app/cli/input/arguments.h"

namespace tb::cli {

struct ConfigArguments : Arguments {
  // How a job file is read.
  std::string target;
  std::string targetVersion;
  std::string accelerateFile;
  std::string gpu;
  std::optional<std::int64_t> devices;
  std::int64_t hosts = 1;
  std::vector<std::string> overrides;

  bool strict = false;
  bool fix = false;

  std::string output;
  std::string into;
  std::string candidate;
  std::string format;
  std::string layout;
  std::string model;
  bool skipUnsupported = false;
  bool acceptUnchecked = false;
  bool acceptStandIn = false;
  bool force = false;
  bool dryRun = false;
};

}  // namespace tb::cli
