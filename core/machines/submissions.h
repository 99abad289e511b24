#pragma once

#include <optional>
#include <vector>

#include "core/machines/machine.h"
#include "core/machines/placement.h"

namespace tb {

/// The record of a run submitted to Slurm. It is stored in the user's data folder, not with the result: a result may
/// come from someone else, and must not be able to choose a host.
struct Submission {
  fs::path folder;  // the result folder on this machine
  Placement placement;
  std::string name;              // the Slurm job name, shared by all allocations, and the remote folder's name
  std::string job = {};          // Slurm's id of the first job
  std::string sentTo = {};       // remote prefix under which the study's files keep their local paths
  std::string modelDigest = {};  // digest of the model when it was uploaded
  std::optional<SearchRequest> search = {};
  bool trusted = false;
  bool awaited = true;  // true until the last job has ended and the result is fetched
};

/// Saves the record, replacing any earlier one for its result folder. Throws Error.
void storeSubmission(const Submission& submission);
void forgetSubmission(const fs::path& folder);

std::optional<Submission> submissionFor(const fs::path& folder);
/// The submissions whose results have not been fetched yet, sorted by folder.
std::vector<Submission> awaitedSubmissions();
/// Throws Error if a Slurm job has yet to deliver its result to this folder.
void requireNotAwaited(const fs::path& folder);

}  // namespace tb
