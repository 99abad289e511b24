#pragma once

#include "core/base/error.h"
#include "core/machines/machine.h"

namespace tb {

// The files in a job's folder through which the Slurm job and its JobFollower communicate.

inline constexpr const char* kOrderFile = "order.json";
inline constexpr const char* kStatusFile = "status.json";
inline constexpr const char* kProbeFile = "probe.json";
inline constexpr const char* kJobResultFolder = "result";
/// The cap for one submission, so that a job that keeps being ended cannot exhaust an account's quota.
inline constexpr std::int64_t kMaxAllocations = 50;

/// What the jobs are to run, written once before the first. Its paths are those on the cluster.
struct JobOrder {
  std::string python;
  Words sbatch;  // the command that submits the next job
  std::string workingFolder;
  bool wantsGpus = false;
  std::string studyText;
  bool trusted = false;
  std::optional<SearchRequest> search;
  RunResult start;  // what has been measured already, if anything, and the objective

  /// Parses the order file. Throws Error if it is from another release.
  static JobOrder fromText(std::string_view json);
  std::string toText() const;
};

struct JobStatus {
  enum class State { Unknown, Running, Interrupted, HandedOver, Done, Failed };

  State state = State::Unknown;
  std::string job = {};
  std::int64_t allocation = 0;  // this allocation's number, from 1
  Progress progress = {};
  bool advanced = false;  // it has finished something that the next allocation will keep
  std::optional<Error> error = {};

  static JobStatus fromText(std::string_view json);
  std::string toText() const;
};

}  // namespace tb
