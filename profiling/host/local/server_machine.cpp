#include "profiling/host/local/server_machine.h"

#include <array>
#include <ctime>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/secrets.h"
#include "core/document/edit.h"
#include "core/machines/submissions.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/schedule/comparison.h"
#include "core/results/history.h"
#include "core/search/search.h"
#include "core/settings/sections/module_entries.h"
#include "core/settings/study/study_edits.h"
#include "core/workflows/resumption.h"
#include "profiling/host/local/model_files.h"
#include "profiling/host/protocol/python_runner.h"
#include "profiling/host/protocol/worker.h"

namespace tb {
namespace {

constexpr double kProbeTimeoutSeconds = 600;

Words worthPreloading(const Study& study, const Capabilities& known, bool searching) {
  if (study.isCommand()) return {};  // it has processes of its own
  Words parts{"dynamo"};
  if (!study.model->isCode()) parts.emplace_back("transformers");
  if (searching || std::any_of(study.candidates.begin(), study.candidates.end(), [](const Candidate& one) {
        return compilesAnywhere(one.settings) || one.settings.get(keys::runtime) == "aoti";
      })) {
    parts.emplace_back("inductor");
    if (known.resolveDevice(study.conditions.get(keys::workload::device)) == "cpu") parts.emplace_back("cpu_probe");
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

Record describeEnvironment(const Study& study, const Capabilities& capabilities, const std::string& device,
                           const Server& server) {
  const auto orNull = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
  Record environment;
  environment.set(env::device, device);
  environment.set(env::device_name, capabilities.deviceName(device));
  environment.set(env::threads,
                  study.conditions.get(keys::workload::threads)
                      .value_or(study.conditions.isChanged(keys::workload::ranks) ? 1 : capabilities.threads));
  environment.set(env::python_version, capabilities.pythonVersion);
  environment.set(env::torch_version, capabilities.torchVersion);
  environment.set(env::cuda_version, orNull(capabilities.cudaVersion));
  environment.set(env::transformers_version, orNull(capabilities.transformersVersion));
  environment.set(env::start_method, server.startMethod());
  return environment;
}

PythonRunner runnerFor(Server& server, const Study& study, const std::string& device, bool trusted) {
  const Study there = relocated(study, server.pathPrefix());
  return {server, *there.model, there.conditions, device, trusted};
}

}  // namespace

Study readRunnableStudy(const RunRequest& request, const Capabilities& capabilities) {
  Study study = readStudy(request.studyText, request.studyFolder, capabilities);
  if (study.model) study.model->command().requireWhole();
  if (!study.blocker) return study;
  const Diagnostic& first = *study.blocker;
  throw Error(Error::Kind::Invalid, first.code, fmt::format("Line {}: {}", first.span.line, first.message),
              "Fix the study first.");
}

RunResult describeWork(const Study& study, const RunRequest& request) {
  RunResult result;
  result.startedAt = utcNow();
  result.model = study.model->stored().absoluteName();
  result.modelDigest = digestOf(*study.model, study.conditions);
  result.madeIn = absolutePath(ResultFolder(request.resultFolder).path().string(), {}).string();
  result.objective = request.objective;
  result.conditions = study.conditions;
  result.baseline = study.baseline;
  return result;
}

ResultFolder createResultFolder(const Study& study, const RunRequest& request) {
  ResultFolder folder = ResultFolder::create(request.resultFolder);
  Study stored = study;
  if (study.model) stored.model = study.model->stored();
  writeFile(folder.studyFile(), applyEdits(request.studyText, prepareForSaving(stored, folder.path())));
  if (request.search && !request.search->jobText.empty())
    writeFile(folder.jobFile(), withoutSecrets(request.search->jobText));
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
  Server server(start({"process.server"}, stop), python(), {}, stop);
  return probeThrough(server);
}

ModelInfo ServerMachine::inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                                 const std::stop_token& stop) const {
  Study study;
  study.model = model;
  model.command().requireWhole();
  study.conditions = conditions;
  Server server(start({.module = "process.server", .study = &study}, stop), python(), {}, stop);
  try {
    return runnerFor(server, study, "cpu", trusted).inspect();
  } catch (const TrialFailure& failure) {
    throw failureAsError(failure);
  }
}

RunResult ServerMachine::run(const RunRequest& request, const RunObserver& observer,
                             const std::stop_token& stop) const {
  const Stopwatch clock;
  requireNotAwaited(request.resultFolder);
  const Capabilities known = knownCapabilities();
  const Study asKnown = readRunnableStudy(request, known);
  auto process = start({"process.server", {}, observer.onProgress, &asKnown}, stop);
  if (observer.onProgress) observer.onProgress({"", "starting PyTorch"});
  Server server(std::move(process), python(), worthPreloading(asKnown, known, request.search.has_value()), stop);

  // Validate the study again, against the probed capabilities.
  const Capabilities capabilities = probeThrough(server);
  const Study study = readRunnableStudy(request, capabilities);
  const std::string device = capabilities.resolveDevice(study.conditions.get(keys::workload::device));
  if (!capabilities.gpuProblem.empty() && study.conditions.get(keys::workload::device) != "cpu") {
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
  for (const auto& [key, value] : here.environment) fresh.environment.set(Key<Value>{key}, value);
  const FolderLock lock(ResultFolder(request.resultFolder).path());
  PythonRunner runner = runnerFor(server, study, device, request.trusted);
  const RunEnvironment environment{capabilities, device != "cpu"};
  const auto measure = [&](const std::optional<RunResult>& earlier) {
    const ResultFolder folder = earlier ? ResultFolder(request.resultFolder) : createResultFolder(study, request);
    forgetSubmission(folder.path());  // the folder no longer belongs to a Slurm job
    rememberRun(*study.model, folder);
    if (!request.search)
      return compare(study, runner, environment, earlier.value_or(fresh), folder, observer, here.groupSeconds);
    SearchRequest rest = *request.search;
    rest.spentSeconds = clock.seconds();
    return search(study, rest, runner, environment, earlier.value_or(fresh), folder, observer);
  };
  const auto earlier = resultToResume(request, fresh, study);
  try {
    if (earlier) return measure(earlier);
  } catch (const ModelChanged&) {
    ResultFolder(request.resultFolder).save(*earlier);  // so that it is set aside as it was
  }
  if ((request.resume || earlier) && observer.onNotice) observer.onNotice(kStartingAfresh);
  return measure(std::nullopt);
}

}  // namespace tb
