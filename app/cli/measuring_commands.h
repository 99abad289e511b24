#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/cli/arguments.h"

namespace tb::cli {

struct ModelArguments : Arguments {
  bool trustRemoteCode = false;
  bool detach = false;

  std::string task;  // these override the study's workload
  std::string device;
  std::optional<std::int64_t> batchSize;
  std::optional<std::int64_t> sequenceLength;
  std::optional<std::int64_t> threads;
  std::map<std::string, std::string> loading;  // more of its keys, as typed

  std::string output;
  int depth = 3;
  std::string candidate;

  std::string objective;
  std::string mostLatency;  // these three are as typed, with their units
  std::string mostMemory;
  std::string budget;
  std::optional<std::int64_t> steps;
  bool exhaustive = false;
};

struct ReportArguments : Arguments {
  std::string output;
  std::string format;
};

struct CancelArguments : Arguments {
  bool forget = false;
};

struct SetupArguments : Arguments {
  std::vector<std::string> forPip;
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
int setUp(const SetupArguments& arguments);
int buildNative(const Arguments& arguments);
int record(const RecordArguments& arguments);
int inspect(const ModelArguments& arguments);
int run(const ModelArguments& arguments);
int tune(const ModelArguments& arguments);
int check(const ModelArguments& arguments);
int resume(const ModelArguments& arguments);
int cancel(const CancelArguments& arguments);
int jobs(const Arguments& arguments);
int slurmJob(const Arguments& arguments);
int runs(const ModelArguments& arguments);
int report(const ReportArguments& arguments);

}  // namespace tb::cli
