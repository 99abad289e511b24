#include "core/results/history.h"

#include <set>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/yaml.h"
#include "core/settings/study_files.h"
#include "core/settings/target_defaults.h"

namespace tb {
namespace {

/// Larger files are weights, and are known by their size and time.
constexpr std::uintmax_t kMostHashedBytes = 4 << 20;
constexpr std::size_t kLongestPath = 1 << 16;

/// FNV-1a, because it is stored: std::hash may change between releases.
std::string hashOf(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

std::string identityOf(const fs::path& file) {
  const std::uintmax_t size = fs::file_size(file);
  if (size <= kMostHashedBytes) return readFile(file, kMostHashedBytes);
  return fmt::format("{} {}", size, fs::last_write_time(file).time_since_epoch().count());
}

fs::path indexOf(const ModelSource& model) {
  return dataFolder() / "runs" / hashOf(model.absoluteName());
}

std::set<fs::path> entriesOf(const fs::path& folder) {
  std::set<fs::path> paths;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) paths.insert(entry.path());
  return paths;
}

}  // namespace

std::string digestOf(const ModelSource& model) {
  if (!model.isLocal()) return {};
  try {
    if (model.isCode()) return hashOf(identityOf(model.location));
    std::string all;
    for (const fs::path& file : entriesOf(model.location)) {
      const bool matters =
          file.filename() == "config.json" || contains(Words{".safetensors", ".bin", ".py"}, file.extension().string());
      if (matters) all += hashOf(identityOf(file));
    }
    return hashOf(all);
  } catch (const std::runtime_error&) {
    return {};
  }
}

std::string digestOf(const ModelSource& model, const Conditions& conditions) {
  std::string digest = digestOf(model);
  try {
    for (const StudyFile& file : studyFiles(conditions)) {
      const bool sharded = isFolder(file.path) || file.path.extension() == ".json";
      const fs::path folder = isFolder(file.path) ? file.path : file.path.parent_path();
      digest += sharded ? digestOf({ModelSource::Kind::Folder, folder, ""}) : identityOf(file.path);
      digest = hashOf(digest);
    }
  } catch (const std::runtime_error&) {
    return {};
  }
  return digest;
}

Words staleReasons(const RunResult& result, const Study& study, const Capabilities& capabilities) {
  Words reasons;
  // A result from another machine names a model that is not here; that alone does not date it.
  if (study.model && study.model->absoluteName() != result.model) {
    reasons.emplace_back("the model is another");
  } else if (study.model && !result.modelDigest.empty() &&
             digestOf(*study.model, study.conditions) != result.modelDigest) {
    reasons.emplace_back("the model's files have changed");
  }
  if (study.conditions.toValue()["workload"] != result.conditions.toValue()["workload"]) {
    reasons.emplace_back("the workload has changed");
  }
  const auto differs = [&](const Candidate& candidate) {
    const CandidateResult* measured = result.find(candidate.name);
    return measured != nullptr ? measured->settings != candidate.settings : !result.search;
  };
  if (study.baseline != result.baseline || std::any_of(study.candidates.begin(), study.candidates.end(), differs)) {
    reasons.emplace_back("the candidates have changed");
  }
  if (!capabilities.probed) return reasons;
  const auto compare = [&](const char* what, const char* key, const std::string& now) {
    const std::string& then = result.environment[key].text();
    if (!then.empty() && !now.empty() && then != now)
      reasons.push_back(fmt::format("{} was {}, and is {} here", what, then, now));
  };
  compare("torch", "torch_version", capabilities.torchVersion);
  compare("the device", "device_name",
          capabilities.deviceName(capabilities.resolveDevice(study.conditions["workload.device"].text())));
  if (study.model && !study.model->isCode())
    compare("transformers", "transformers_version", capabilities.transformersVersion);
  return reasons;
}

void rememberRun(const ModelSource& model, const ResultFolder& folder) {
  try {
    makeFolder(indexOf(model));
    writeFile(indexOf(model) / hashOf(folder.path().string()), folder.path().string());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): see the header
  }
}

std::vector<PastRun> pastRuns(const ModelSource& model, std::size_t most) {
  std::set<std::pair<fs::file_time_type, fs::path>, std::greater<>> latestFirst;
  const auto note = [&](const fs::path& folder) {
    std::error_code missing;
    const auto time = fs::last_write_time(folder / "result.json", missing);
    if (!missing) latestFirst.emplace(time, folder);
  };
  for (const fs::path& entry : entriesOf(indexOf(model))) {
    const fs::path folder = isFile(entry) ? readHead(entry, kLongestPath) : "";
    if (!folder.is_absolute()) continue;
    note(folder);
    for (const fs::path& earlier : entriesOf(folder / "earlier")) note(earlier);
  }
  std::vector<PastRun> runs;
  for (const auto& [time, folder] : latestFirst) {
    if (runs.size() == most) break;
    try {
      RunResult result = ResultFolder(folder).load();
      if (result.model == model.absoluteName()) runs.push_back({folder, std::move(result)});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): something else is in that folder now
    }
  }
  return runs;
}

std::string studyTextOf(const RunResult& result, const std::vector<const CandidateResult*>& candidates) {
  Value study = Value::map({{"version", kSettingsVersion}, {"model", result.model}});
  const Value conditions = result.conditions.toValue();
  for (const auto& [section, values] : conditions.entries()) study.set(section, values);
  study.set("baseline", result.baseline);
  for (const CandidateResult* candidate : candidates) {
    study.setPath({"candidates", candidate->name},
                  writtenUnder(result.conditions["measure.target"].text(), candidate->settings));
  }
  return toYaml(study);
}

}  // namespace tb
