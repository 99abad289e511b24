#include "core/results/history.h"

#include <set>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/sha256.h"
#include "core/document/yaml.h"
#include "core/settings/schema/target_defaults.h"
#include "core/settings/sections/study_files.h"

namespace tb {
namespace {

/// Larger files are taken to be weights, and are identified by their size and modification time.
constexpr std::uintmax_t kMaxHashedBytes = 4 << 20;
constexpr std::size_t kLongestPath = 1 << 16;

/// FNV-1a, because the hash is stored and std::hash may change between releases.
std::string hashOf(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

std::string identityOf(const fs::path& file) {
  const std::uintmax_t size = fs::file_size(file);
  if (size <= kMaxHashedBytes) return readFile(file, kMaxHashedBytes);
  return fmt::format("{} {}", size, fs::last_write_time(file).time_since_epoch().count());
}

fs::path indexOf(const std::string& model) {
  return dataFolder() / "runs" / hashOf(model);
}

std::set<fs::path> entriesOf(const fs::path& folder) {
  std::set<fs::path> paths;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) paths.insert(entry.path());
  return paths;
}

bool hasChangedSource(const RunResult& result) {
  return std::ranges::any_of(result.sources.entries(), [](const auto& source) {
    try {
      return isFile(source.first) && sha256(readFile(source.first, kMaxHashedBytes)) != source.second.text();
    } catch (const Error&) {
      return false;
    }
  });
}

}  // namespace

std::string digestOf(const ModelSource& model) {
  if (!model.isLocal()) return {};
  try {
    if (model.isCode() && !model.isCommand()) return hashOf(identityOf(model.location));
    std::string all;
    if (model.isCommand()) {  // only its code and configuration: the job rewrites other files that it names
      for (const fs::path& file : model.command().namedFiles()) {
        if (contains(Words{".py", ".sh", ".yaml", ".yml", ".toml"}, file.extension().string()))
          all += hashOf(identityOf(file));
      }
      return all.empty() ? all : hashOf(all);
    }
    for (const fs::path& file : entriesOf(model.location)) {
      const bool matters = contains(Words{"config.json", "adapter_config.json"}, file.filename().string()) ||
                           contains(Words{".safetensors", ".bin", ".py"}, file.extension().string());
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

bool modelHasChanged(const RunResult& result) {
  if (hasChangedSource(result)) return true;
  try {
    const std::string now = digestOf(ModelSource::resolve(result.model, "/"), result.conditions);
    return !now.empty() && !result.modelDigest.empty() && now != result.modelDigest;
  } catch (const Error&) {
    return false;
  }
}

Value statedConditions(const RunResult& result, const Study& study) {
  Conditions stated = result.conditions;
  if (result.isCommand() && !study.conditions.isChanged(keys::workload::task))
    stated.copyAt(keys::workload::task, study.conditions);
  return stated.toValue();
}

Words modelOrWorkloadChanges(const RunResult& result, const Study& study) {
  Words reasons;
  // A result from another machine names a model that is not here; that alone does not make it stale.
  if (study.model && study.model->stored().absoluteName() != result.model) {
    reasons.emplace_back("the model is different");
  } else if (study.model && modelHasChanged(result)) {
    reasons.emplace_back("the model's files have changed");
  }
  if (study.conditions.toValue()["workload"] != statedConditions(result, study)["workload"]) {
    reasons.emplace_back("the workload has changed");
  }
  return reasons;
}

Words staleReasons(const RunResult& result, const Study& study, const Capabilities& capabilities) {
  Words reasons = modelOrWorkloadChanges(result, study);
  const auto differs = [&](const Candidate& candidate) {
    const CandidateResult* measured = result.find(candidate.name);
    return measured != nullptr ? measured->settings != candidate.settings : !result.search;
  };
  if (study.baseline != result.baseline || std::any_of(study.candidates.begin(), study.candidates.end(), differs)) {
    reasons.emplace_back("the candidates have changed");
  }
  if (!capabilities.probed) return reasons;
  const auto compare = [&](const char* what, Key<std::string> key, const std::string& now) {
    const std::string& then = result.environment.get(key);
    if (!then.empty() && !now.empty() && then != now)
      reasons.push_back(fmt::format("{} was {}, and is {} here", what, then, now));
  };
  compare("torch", env::torch_version, capabilities.torchVersion);
  compare("the device", env::device_name,
          capabilities.deviceName(capabilities.resolveDevice(study.conditions.get(keys::workload::device))));
  if (study.model && !study.model->isCode())
    compare("transformers", env::transformers_version, capabilities.transformersVersion);
  return reasons;
}

void rememberRun(const ModelSource& model, const ResultFolder& folder) {
  try {
    makeFolder(indexOf(model.stored().absoluteName()));
    writeFile(indexOf(model.stored().absoluteName()) / hashOf(folder.path().string()), folder.path().string());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): see the header
  }
}

bool wasRunHere(const RunResult& result, const ResultFolder& folder) {
  return std::ranges::any_of(entriesOf(indexOf(result.model)), [&](const fs::path& entry) {
    const fs::path known = absolutePath(readHead(entry, kLongestPath), {});
    return known == result.madeIn || known == absolutePath(folder.path().string(), {});
  });
}

std::vector<PastRun> pastRuns(const ModelSource& model, std::size_t most) {
  std::set<std::pair<fs::file_time_type, fs::path>, std::greater<>> latestFirst;
  const auto note = [&](const fs::path& folder) {
    std::error_code missing;
    const auto time = fs::last_write_time(folder / "result.json", missing);
    if (!missing) latestFirst.emplace(time, folder);
  };
  for (const fs::path& entry : entriesOf(indexOf(model.stored().absoluteName()))) {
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
      if (result.model == model.stored().absoluteName()) runs.push_back({folder, std::move(result)});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the folder holds no readable result
    }
  }
  return runs;
}

std::string studyTextOf(const RunResult& result, const std::vector<const CandidateResult*>& candidates) {
  Value study = Value::map({{"version", kSettingsVersion}});
  const Value::Map source = result.isCommand() ? ModelSource::resolve(result.model, "/").studyEntries({})
                                               : Value::Map{{"model", result.model}};
  for (const auto& [key, value] : source) study.set(key, value);
  const Value conditions = result.conditions.toValue();
  for (const auto& [section, values] : conditions.entries()) study.set(section, values);
  study.set("baseline", result.baseline);
  for (const CandidateResult* candidate : candidates) {
    study.setPath({"candidates", candidate->name},
                  toValueForTarget(result.conditions.get(keys::measure::target), candidate->settings));
  }
  return toYaml(study);
}

}  // namespace tb
