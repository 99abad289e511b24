#pragma once

#include "core/base/error.h"
#include "core/tuning/machine.h"

namespace tb {

// What a job and the program that follows it say to each other, through files in the job's folder.

inline constexpr const char* kOrderFile = "order.json";
inline constexpr const char* kStatusFile = "status.json";
inline constexpr const char* kProbeFile = "probe.json";
inline constexpr const char* kJobResultFolder = "result";
/// For one submission, so that a job that keeps being ended cannot use up an account.
inline constexpr std::int64_t kMostAllocations = 50;

/// Written once, before the first job. Its paths are those on the cluster.
struct JobOrder {
  std::string python;
  Words sbatch;  // submits one more such job
  std::string workingFolder;
  bool wantsGpus = false;
  std::string studyText;
  bool trusted = false;
  std::optional<SearchRequest> search;
  RunResult start;  // what has been measured already, if anything, and the objective

  /// Throws Error.
  static JobOrder fromText(std::string_view json);
  std::string toText() const;
};

struct JobStatus {
  enum class State { Unknown, Running, Interrupted, HandedOver, Done, Failed };

  State state = State::Unknown;
  std::string job = {};
  std::int64_t allocation = 0;  // from 1
  Progress progress = {};
  bool advanced = false;  // it has finished something that the next allocation will keep
  std::optional<Error> error = {};

  static JobStatus fromText(std::string_view json);
  std::string toText() const;
};

}  // namespace tb
