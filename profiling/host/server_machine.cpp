#include "profiling/host/server_machine.h"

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
#include "core/tuning/resumption.h"
#include "core/tuning/submissions.h"
#include "profiling/host/model_files.h"
#include "profiling/host/python_runner.h"
#include "profiling/host/worker.h"

namespace tb {
namespace {

constexpr double kProbeTimeoutSeconds = 600;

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

Value describeEnvironment(const Study& study, const Capabilities& capabilities, const std::string& device,
                          const Server& server) {
  const auto orNull = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
  return Value::map({{"device", device},
                     {"device_name", capabilities.deviceName(device)},
                     {"threads", study.conditions["workload.threads"].integer().value_or(
                                     study.conditions.isChanged("workload.ranks") ? 1 : capabilities.threads)},
                     {"python_version", capabilities.pythonVersion},
                     {"torch_version", capabilities.torchVersion},
                     {"cuda_version", orNull(capabilities.cudaVersion)},
                     {"transformers_version", orNull(capabilities.transformersVersion)},
                     {"start_method", server.startMethod()}});
}

PythonRunner runnerFor(Server& server, const Study& study, const std::string& device, bool trusted) {
  const Study there = relocated(study, server.pathPrefix());
  return {server, *there.model, there.conditions, device, trusted};
}

}  // namespace

Study readRunnableStudy(const RunRequest& request, const Capabilities& capabilities) {
  Study study = readStudy(request.studyText, request.studyFolder, capabilities);
  if (!study.blocker) return study;
  const Diagnostic& first = *study.blocker;
  throw Error(Error::Kind::Invalid, first.code, fmt::format("Line {}: {}", first.span.line, first.message),
              "Mend the study first.");
}

RunResult describeWork(const Study& study, const RunRequest& request) {
  RunResult result;
  result.startedAt = utcNow();
  result.model = study.model->absoluteName();
  result.modelDigest = digestOf(*study.model, study.conditions);
  result.objective = request.objective;
  result.conditions = study.conditions;
  result.baseline = study.baseline;
  return result;
}

ResultFolder createResultFolder(const Study& study, const RunRequest& request) {
  ResultFolder folder = ResultFolder::create(request.resultFolder);
  writeFile(folder.studyFile(), applyEdits(request.studyText, prepareForSaving(study, folder.path())));
  return folder;
}

Capabilities ServerMachine::probeThrough(Server& server) const {
  try {
    const Value probe = Worker(server, {kProbeTimeoutSeconds}).call("probe", {}, "probing");
    remember(probe);
    return Capabilities::fromProbe(probe);
  } catch (const TrialFailure& failure) {
    throw Error(Error::Kind::Invalid, "broken_torch",
                sentence(fmt::format("PyTorch in {} cannot be probed: {}", python(), firstLine(failure.note.message))),
                "Install torch 2.11 or later, and check the GPU's driver with nvidia-smi.");
  }
}

Capabilities ServerMachine::probe(const std::stop_token& stop) const {
  Server server(start({"server"}, stop), python(), {}, stop);
  return probeThrough(server);
}

ModelInfo ServerMachine::inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                                 const std::stop_token& stop) const {
  Study study;
  study.model = model;
  study.conditions = conditions;
  Server server(start({.module = "server", .study = &study}, stop), python(), {}, stop);
  try {
    return runnerFor(server, study, "cpu", trusted).inspect();
  } catch (const TrialFailure& failure) {
    throw failureAsError(failure);
  }
}

RunResult ServerMachine::run(const RunRequest& request, const RunObserver& observer,
                             const std::stop_token& stop) const {
  requireNotAwaited(request.resultFolder);
  const Capabilities known = knownCapabilities();
  const Study asKnown = readRunnableStudy(request, known);
  auto process = start({"server", {}, observer.onProgress, &asKnown}, stop);
  if (observer.onProgress) observer.onProgress({"", "starting PyTorch"});
  Server server(std::move(process), python(), worthPreloading(asKnown, known, request.search.has_value()), stop);

  // Read again, now that it is known what this machine has.
  const Capabilities capabilities = probeThrough(server);
  const Study study = readRunnableStudy(request, capabilities);
  const std::string device = capabilities.resolveDevice(study.conditions["workload.device"].text());
  if (!capabilities.gpuProblem.empty() && study.conditions["workload.device"].text() != "cpu") {
    throw Error(Error::Kind::Invalid, "gpu_unusable",
                sentence("PyTorch cannot use the GPU: " + capabilities.gpuProblem),
                std::string(kMatchTheDriver) + " To measure the CPU, set workload.device to cpu.");
  }
  if (capabilities.deviceName(device).empty()) {
    throw Error(Error::Kind::Invalid, "no_such_device",
                fmt::format("The study asks for {}, which PyTorch cannot see.", device),
                "Set workload.device to auto or cpu. `tunebench doctor` says what is missing.");
  }

  const Site here = site(device);
  RunResult fresh = describeWork(study, request);
  fresh.environment = describeEnvironment(study, capabilities, device, server);
  for (const auto& [key, value] : here.environment) fresh.environment.set(key, value);
  const FolderLock lock(ResultFolder(request.resultFolder).path());
  const auto earlier = resultToResume(request, fresh, study);
  if (request.resume && !earlier && observer.onNotice) observer.onNotice(kStartingAfresh);
  const ResultFolder folder = earlier ? ResultFolder(request.resultFolder) : createResultFolder(study, request);
  forgetSubmission(folder.path());  // what is there is no longer a job's
  rememberRun(*study.model, folder);
  PythonRunner runner = runnerFor(server, study, device, request.trusted);
  const Venue venue{capabilities, device != "cpu"};
  if (request.search) return search(study, *request.search, runner, venue, earlier.value_or(fresh), folder, observer);
  return compare(study, runner, venue, earlier.value_or(fresh), folder, observer, here.groupSeconds);
}

}  // namespace tb
