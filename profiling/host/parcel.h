#pragma once

#include <map>

#include "core/settings/study.h"
#include "core/tuning/run_record.h"
#include "profiling/host/connection.h"

namespace tb {

/// Files for another machine: by their path in the tree that they make there, where each is here.
using Parcel = std::map<std::string, fs::path>;

/// Sends the files that the far end lacks, and gives the root of their tree there. Throws Error or Cancelled.
std::string send(Connection& connection, const Parcel& parcel, const std::function<void(const Progress&)>& onProgress);

/// The runner, laid out as in an installation, with the collector if it can load there.
Parcel runnerParcel(const Connection& connection);
/// Each under its absolute path, so that a prefix is all that tells a path there from one here.
Parcel studyParcel(const Study& study, const Words& alsoSend);

/// Adds the command line and all the libraries that it loads, the loader included, so that it starts on any Linux of
/// this architecture.
void addProgram(Parcel& parcel);
/// What starts that program, from the tree at `root`.
Words programCommand(const std::string& root);
/// As `uname -m` prints it.
std::string ourArchitecture();

}  // namespace tb
