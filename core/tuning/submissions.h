#pragma once

#include <optional>
#include <vector>

#include "core/tuning/machine.h"
#include "core/tuning/placement.h"

namespace tb {

/// A run that was handed to Slurm. It is kept in the user's data folder, not with the result: a result may be someone
/// else's, and must not be able to choose a host.
struct Submission {
  fs::path folder;  // of the result, on this machine
  Placement placement;
  std::string name;              // of its jobs, one for each allocation, and of their folder on the cluster
  std::string job = {};          // the first one's number
  std::string sentTo = {};       // the folder there in which the study's files have their paths from here
  std::string modelDigest = {};  // as it was sent
  std::optional<SearchRequest> search = {};
  bool trusted = false;
  bool awaited = true;  // until its last job has ended and all is fetched
};

/// Throws Error.
void storeSubmission(const Submission& submission);
void forgetSubmission(const fs::path& folder);

std::optional<Submission> submissionFor(const fs::path& folder);
/// By folder.
std::vector<Submission> awaitedSubmissions();
/// Throws Error if a job's result is yet to come to this folder.
void requireNotAwaited(const fs::path& folder);

}  // namespace tb
