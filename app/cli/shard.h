#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "app/cli/arguments.h"
#include "core/sharding/plan.h"

namespace tb::cli {

struct ShardArguments : Arguments {
  std::string params;
  std::string settings;
  std::string candidate;
  std::string mesh;
  bool trustRemoteCode = false;

  std::int64_t devices = 1;
  std::optional<std::int64_t> hosts;
  std::string gpu;
  std::string memory;  // as typed, with its unit

  std::string task;
  std::optional<std::int64_t> batchSize;
  std::optional<std::int64_t> sequenceLength;
  std::int64_t microBatches = 1;
  std::string dtype;
  std::string optimizer = "adamw";
  bool checkpointing = false;

  std::int64_t top = 10;
  bool strict = false;
  std::string target;
  std::string output;
  std::string model;
};

/// What the arguments ask to have planned, and where it came from.
struct ShardInput {
  sharding::Request request;
  std::string model;  // a Hub id or a folder; otherwise empty
  std::string file;   // with the settings, if any has them
  std::string text;
  Path where;  // of the settings in that file

  /// Loads the model last, once all else has been found in order. Throws Error.
  static ShardInput load(const ShardArguments& arguments);
};

void printPlan(const sharding::Plan& plan);

int shard(const ShardArguments& arguments);

}  // namespace tb::cli
