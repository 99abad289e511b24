#include "profiling/host/local_machine.h"

#include <array>
#include <ctime>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/edit.h"
#include "core/results/history.h"
#include "core/search/search.h"
#include "core/settings/study_edits.h"
#include "core/tuning/comparison.h"
#include "core/tuning/failure_findings.h"
#include "profiling/host/probe_cache.h"
#include "profiling/host/python_runner.h"
#include "profiling/host/worker.h"

namespace tb {
namespace {

constexpr double kProbeTimeoutSeconds = 600;

Capabilities probeThrough(Server& server, const std::string& python) {
  try {
    const Value probe = Worker(server, {kProbeTimeoutSeconds}).call("probe", {}, "probing");
    storeProbe(python, probe);
    return Capabilities::fromProbe(probe);
  } catch (const TrialFailure& failure) {
    throw Error(Error::Kind::Invalid, "broken_torch",
                sentence(fmt::format("PyTorch in {} cannot be probed: {}", python, firstLine(failure.note.message))),
                "Install torch 2.11 or later, and check the GPU's driver with nvidia-smi.");
  }
}

Study readRunnableStudy(const RunRequest& request, const Capabilities& capabilities) {
  Study study = readStudy(request.studyText, request.studyFolder, capabilities);
  if (!study.blocker) return study;
  const Diagnostic& first = *study.blocker;
  throw Error(Error::Kind::Invalid, first.code, fmt::format("Line {}: {}", first.span.line, first.message),
              "Mend the study first.");
}

Words worthPreloading(const Study& study, const Capabilities& known, bool searching) {
  Words parts{"dynamo"};
  if (!study.model->isCode()) parts.emplace_back("transformers");
  if (searching || std::any_of(study.candidates.begin(), study.candidates.end(), [](const Candidate& one) {
        return one.settings.compiles() || one.settings["runtime"].text() == "aoti";
      })) {
    parts.emplace_back("inductor");
    if (known.resolveDevice(study.conditions["workload.device"].text()) == "cpu") parts.emplace_back("cpu_probe");
  }
  return parts;
}

std::string utcNow() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
  return text.data();
}

RunResult describeRun(const Study& study, const Capabilities& capabilities, const std::string& device,
                      const Server& server) {
  const auto orNull = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
  RunResult result;
  result.startedAt = utcNow();
  result.model = study.model->absoluteName();
  result.modelDigest = digestOf(*study.model, study.conditions);
  result.environment =
      Value::map({{"device", device},
                  {"device_name", capabilities.deviceName(device)},
                  {"threads", study.conditions["workload.threads"].integer().value_or(
                                  study.conditions.isChanged("workload.ranks") ? 1 : capabilities.threads)},
                  {"python_version", capabilities.pythonVersion},
                  {"torch_version", capabilities.torchVersion},
                  {"cuda_version", orNull(capabilities.cudaVersion)},
                  {"transformers_version", orNull(capabilities.transformersVersion)},
                  {"start_method", server.startMethod()}});
  return result;
}

}  // namespace

LocalMachine::LocalMachine(std::string python) : python_(std::move(python)) {
  if (python_.empty()) python_ = environmentVariable("TUNEBENCH_PYTHON");
  const fs::path ours = cacheFolder() / "venv" / "bin" / "python";
  if (python_.empty()) python_ = isFile(ours) ? ours.string() : "python3";
  if (contains(python_, "/")) python_ = fs::absolute(python_).string();  // not canonical: a venv's python is a link
}

Capabilities LocalMachine::knownCapabilities() const {
  const auto probe = loadProbe(python_);
  return probe ? Capabilities::fromProbe(*probe) : Capabilities::builtIn();
}

Capabilities LocalMachine::probe(const std::stop_token& stop) const {
  Server server(python_, {}, stop);
  return probeThrough(server, python_);
}

ModelInfo LocalMachine::inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                                const std::stop_token& stop) const {
  Server server(python_, {}, stop);
  try {
    return PythonRunner(server, model, conditions, "cpu", trusted).inspect();
  } catch (const TrialFailure& failure) {
    throw failureAsError(failure);
  }
}

RunResult LocalMachine::run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const {
  const Capabilities known = knownCapabilities();
  const Words preload = worthPreloading(readRunnableStudy(request, known), known, request.search.has_value());
  if (observer.onProgress) observer.onProgress({"", "starting PyTorch"});
  Server server(python_, preload, stop);

  // Read again, now that it is known what this machine has.
  const Capabilities capabilities = probeThrough(server, python_);
  const Study study = readRunnableStudy(request, capabilities);
  const std::string device = capabilities.resolveDevice(study.conditions["workload.device"].text());
  if (capabilities.deviceName(device).empty()) {
    throw Error(Error::Kind::Invalid, "no_such_device",
                fmt::format("The study asks for {}, which PyTorch cannot see.", device),
                "Set workload.device to auto or cpu. `tunebench doctor` says what is missing.");
  }

  RunResult fresh = describeRun(study, capabilities, device, server);
  fresh.objective = request.objective;
  const auto earlier =
      request.search ? searchToResume(request.resultFolder, fresh, study, *request.search) : std::nullopt;
  const ResultFolder folder = earlier ? ResultFolder(request.resultFolder) : ResultFolder::create(request.resultFolder);
  if (!earlier) writeFile(folder.studyFile(), applyEdits(request.studyText, prepareForSaving(study, folder.path())));
  rememberRun(*study.model, folder);
  PythonRunner runner(server, *study.model, study.conditions, device, request.trusted);
  const Venue venue{capabilities, device != "cpu"};
  if (!request.search) return compare(study, runner, venue, std::move(fresh), folder, observer);
  return search(study, *request.search, runner, venue, earlier.value_or(fresh), folder, observer);
}

}  // namespace tb
