#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tb::cli {

/// Every command's arguments; each command reads its own.
struct Arguments {
  bool json = false;
  std::string python;
  std::string input;
  bool trustRemoteCode = false;

  std::string task;  // these override the study's workload
  std::string device;
  std::optional<std::int64_t> batchSize;
  std::optional<std::int64_t> sequenceLength;
  std::optional<std::int64_t> threads;

  std::string output;
  std::string target = "tunebench";
  std::string candidate;
  std::string format;
  bool strict = false;
  bool dryRun = false;
  int depth = 3;
  std::optional<std::size_t> top;
};

// Each returns the exit status, or throws Error or Cancelled.
int doctor(const Arguments& arguments);
int inspect(const Arguments& arguments);
int validate(const Arguments& arguments);
int run(const Arguments& arguments);
int exportSettings(const Arguments& arguments);
int traceSummary(const Arguments& arguments);
int settings(const Arguments& arguments);
int openWindow(const Arguments& arguments);

}  // namespace tb::cli
