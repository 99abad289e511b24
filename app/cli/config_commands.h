#pragma once

#include <string>

#include "app/cli/arguments.h"

namespace tb::cli {

struct ConfigArguments : Arguments {
  std::string output;
  std::string target = "tunebench";
  std::string candidate;
  std::string format;
  bool strict = false;
  bool dryRun = false;
};

int validate(const ConfigArguments& arguments);
int exportSettings(const ConfigArguments& arguments);
int settings(const ConfigArguments& arguments);

}  // namespace tb::cli
