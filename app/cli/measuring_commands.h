#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "app/cli/arguments.h"

namespace tb::cli {

struct ModelArguments : Arguments {
  bool trustRemoteCode = false;

  std::string task;  // these override the study's workload
  std::string device;
  std::optional<std::int64_t> batchSize;
  std::optional<std::int64_t> sequenceLength;
  std::optional<std::int64_t> threads;

  std::string output;
  int depth = 3;
};

int doctor(const Arguments& arguments);
int inspect(const ModelArguments& arguments);
int run(const ModelArguments& arguments);

}  // namespace tb::cli
