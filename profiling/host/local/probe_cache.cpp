#include "profiling/host/local/probe_cache.h"

#include <array>

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/installation.h"
#include "core/document/json.h"

namespace tb {
namespace {

constexpr std::size_t kMaxProbeBytes = std::size_t{4} << 20;

fs::path fileForKey(const std::string& key) {
  return cacheFolder() / "probes" / fmt::format("{:016x}.json", std::hash<std::string>()(key));
}

fs::path cacheFile(Placement placement) {
  placement.alsoSend.clear();
  if (placement.slurm) placement.slurm->time.clear();
  return fileForKey(fmt::format("{}\n{}", version(), toJsonLine(placement.toValue())));
}

fs::path cacheFile(const std::string& python) {
  std::array<char, 256> host{};  // home folders are often shared between a cluster's nodes
  ::gethostname(host.data(), host.size() - 1);
  const char* gpus = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}", version(), python, host.data(), gpus != nullptr ? gpus : "all",
                  fs::path(python).is_absolute() ? "" : environmentVariable("PATH"));
  return fileForKey(key);
}

/// The modification time of torch's site-packages folder, which installing or removing any package changes.
std::int64_t packagesStamp(const Value& probe) {
  std::error_code missing;
  return fs::last_write_time(fs::path(probe["torch_file"].text()).parent_path().parent_path(), missing)
      .time_since_epoch()
      .count();
}

std::optional<Value> load(const fs::path& file) {
  try {
    return parseJson(readFile(file, kMaxProbeBytes));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void store(const fs::path& file, const Value& probe) {
  try {
    makeFolder(file.parent_path());
    writeFile(file, toJsonLine(probe));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): see the header
  }
}

}  // namespace

std::optional<Value> loadProbe(const std::string& python) {
  auto probe = load(cacheFile(python));
  return probe && (*probe)["stamp"].integer() == packagesStamp(*probe) ? probe : std::nullopt;
}

void storeProbe(const std::string& python, const Value& probe) {
  Value stamped = probe;
  stamped.set("stamp", packagesStamp(probe));
  store(cacheFile(python), stamped);
}

std::optional<Value> loadProbe(const Placement& placement) {
  return load(cacheFile(placement));
}

void storeProbe(const Placement& placement, const Value& probe) {
  store(cacheFile(placement), probe);
}

}  // namespace tb
