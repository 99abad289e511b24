#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/cli/input/arguments.h"

namespace tb::cli {

struct ModelArguments : Arguments {
  bool trustRemoteCode = false;
  bool allowWrites = false;
  bool detach = false;

  std::string task;  // these override the study's workload
  std::string device;
  std::optional<std::int64_t> batchSize;
  std::optional<std::int64_t> sequenceLength;
  std::optional<std::int64_t> threads;
  std::map<std::string, std::string> loading;  // further workload keys, as typed

  std::string output;
  int depth = 3;
  std::string candidate;

  std::string objective;
  std::string repair;
  std::string mostLatency;  // these five are as typed, with their units
  std::string mostFirstToken;
  std::string mostToken;
  std::string mostMemory;
  std::string budget;
  std::optional<std::int64_t> steps;
  bool exhaustive = false;
  bool acceptUnchecked = false;
  bool acceptStandIn = false;
  std::string accelerateFile;
  std::string mostSlowdown;  // these two are as typed
  std::string mostMemoryGrowth;

  /// What the flags give for RunRequest::trusted.
  bool consents(bool toCommand) const { return toCommand ? allowWrites : trustRemoteCode; }
};

}  // namespace tb::cli
