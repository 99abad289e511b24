#include "profiling/host/local/recorder.h"

#include <cstring>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "profiling/host/process/gzip_file.h"

namespace tb {
namespace {

using collector::Nanoseconds;

constexpr std::chrono::milliseconds kPollInterval{100};
/// The time allowed for each process to notice that recording has ended, and decode its last buffers.
constexpr Nanoseconds kFlushingTime = 500'000'000;

/// Finds a build of the collector library. Any will do, as it does not depend on the torch version.
fs::path findCollector() {
  std::vector<fs::path> folders{programFolder().parent_path() / "lib" / "tunebench"};
  std::error_code none;
  for (const auto& built : fs::directory_iterator(cacheFolder() / "native", none)) {
    folders.push_back(built.path() / "lib" / "tunebench");
  }
  if (const std::string chosen = environmentVariable("TUNEBENCH_NATIVE_FOLDER"); !chosen.empty()) folders = {chosen};
  for (const fs::path& folder : folders) {
    if (const fs::path file = folder / "libtunebench_collector.so"; isFile(file)) return fs::absolute(file);
  }
  throw Error(Error::Kind::Invalid, "collector_unavailable", "The collector is not built.",
              "Run `tunebench build-native` where there is a CUDA build of torch, or a CUDA Toolkit.");
}

/// Makes the folder for raw events in TMPDIR. The trace's own is often on a network drive, where mapped files are slow.
fs::path makeSpoolFolder() {
  const std::string parent = environmentVariable("TMPDIR");
  std::string name = fs::absolute(fs::path(parent.empty() ? "/tmp" : parent) / "tunebench-record-XXXXXX").string();
  if (::mkdtemp(name.data()) != nullptr) return name;
  throw Error(
      Error::Kind::Invalid, "unwritable_file",
      fmt::format("No folder can be made in {}: {}.", fs::path(name).parent_path().string(), std::strerror(errno)),
      "Name a folder with free space in TMPDIR.");
}

Nanoseconds later(Nanoseconds time, double seconds) {
  return time + static_cast<Nanoseconds>(seconds * 1e9);
}

void discard(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

TraceTally writeTrace(const fs::path& folder, const fs::path& trace) {
  GzipFile file(trace);
  TraceTally tally = collector::writeChromeTrace(folder, [&](std::string_view text) { file.write(text); });
  file.commit();
  return tally;
}

}  // namespace

Ending record(const RecordRequest& request, const std::function<void(const TraceTally&)>& onWritten) {
  const std::string library = findCollector().string();
  {
    const AtomicFile writable(request.trace);
  }  // fails early if the trace is unwritable, rather than after hours
  const fs::path folder = makeSpoolFolder();
  const Nanoseconds begin = later(collector::now(), request.delaySeconds);
  const Nanoseconds end = request.durationSeconds ? later(begin, *request.durationSeconds) : collector::kNever;
  std::optional<ForegroundProcess> process;
  try {
    process.emplace(request.command,
                    std::map<std::string, std::string>{{"NVTX_INJECTION64_PATH", library},
                                                       {"CUDA_INJECTION64_PATH", library},
                                                       {collector::kFolderVariable, folder.string()},
                                                       {collector::kBeginVariable, std::to_string(begin)},
                                                       {collector::kEndVariable, std::to_string(end)}},
                    request.outputToErrors);
  } catch (const Error&) {
    discard(folder);
    throw;
  }

  std::optional<Ending> ending;
  while (!ending && collector::now() - collector::kSettlingTime - kFlushingTime < end)
    ending = process->wait(kPollInterval);
  std::optional<std::string> failure;
  try {
    const TraceTally tally = writeTrace(folder, request.trace);
    discard(folder);
    onWritten(tally);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  while (!ending) ending = process->wait(kPollInterval);
  if (!failure) return *ending;
  throw Error(Error::Kind::Invalid, "unwritable_file", sentence(*failure),
              fmt::format("The recording is kept in {}. Give that folder to `tunebench record -o TRACE --recover`.",
                          folder.string()));
}

TraceTally recoverRecording(const fs::path& folder, const fs::path& trace) {
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().extension() == collector::kSpoolExtension) return writeTrace(folder, trace);
  }
  throw Error(Error::Kind::Unreadable, "no_recording", fmt::format("{} holds no recording.", folder.string()),
              "Give a tunebench-record-* folder from TMPDIR or /tmp.");
}

}  // namespace tb
