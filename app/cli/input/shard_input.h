#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "app/cli/input/arguments.h"
#include "core/sharding/plan.h"

namespace tb::cli {

struct ShardArguments : Arguments {
  std::string params;
  std::string settings;
  std::string candidate;
  std::string mesh;
  std::string framework;
  bool trustRemoteCode = false;

  std::int64_t devices = 1;
  std::optional<std::int64_t> hosts;
  std::string gpu;
  std::string memory;  // as typed, with its unit

  std::string task;
  std::optional<std::int64_t> batchSize;
  std::optional<std::int64_t> sequenceLength;
  std::optional<std::int64_t> microBatches;
  std::string dtype;
  std::string optimizer;
  bool checkpointing = false;

  std::int64_t top = 10;
  bool strict = false;
  std::string target;
  std::string output;
  std::string model;
};

/// The sharding request that the arguments describe, and the source of its settings.
struct ShardInput {
  sharding::Request request;
  std::string model;  // a Hub id or a folder; otherwise empty
  std::string file;   // the file with the settings, if any
  std::string text;
  Path where;  // path of the settings within that file

  /// Builds the request. The model is slow to load, so it comes after the other inputs are validated. Throws Error.
  static ShardInput load(const ShardArguments& arguments);
};

void printPlan(const sharding::Plan& plan);

}  // namespace tb::cli
