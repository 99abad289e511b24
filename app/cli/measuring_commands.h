#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

struct DoctorArguments : Arguments {
  bool selfTest = false;
  std::string output;
};

struct RecordArguments : Arguments {
  std::vector<std::string> command;
  std::string output;
  std::string recover;
  double delay = 0;  // these two are in seconds
  std::optional<double> duration;
};

int doctor(const DoctorArguments& arguments);
int buildNative(const Arguments& arguments);
int record(const RecordArguments& arguments);
int inspect(const ModelArguments& arguments);
int run(const ModelArguments& arguments);

}  // namespace tb::cli
