#pragma once

#include <map>

#include "core/measure/schedule/run_record.h"
#include "core/settings/study/study.h"
#include "profiling/host/ssh/connection.h"

namespace tb {

/// Files to upload: maps each path in the remote tree to the local file.
using UploadSet = std::map<std::string, fs::path>;

/// Uploads the files that the remote host lacks, and returns the root of their tree there. Throws Error or Cancelled.
std::string send(Connection& connection, const UploadSet& parcel,
                 const std::function<void(const Progress&)>& onProgress);

/// The Python runner's files, laid out as in an installation, with the collector if it can load on that host.
UploadSet runnerParcel(const Connection& connection);
/// The study's files, each under its absolute path, so that a remote path is a prefix plus the local one.
UploadSet studyParcel(const Study& study, const Words& alsoSend);

/// Adds the tunebench executable and its shared libraries, the dynamic loader included, so that it starts on any Linux
/// of this architecture.
void addProgram(UploadSet& parcel);
/// The command that starts the uploaded executable, from the tree at `root`.
Words programCommand(const std::string& root);
/// This machine's architecture, as `uname -m` prints it.
std::string ourArchitecture();

}  // namespace tb
