#include "app/cli/input/shard_input.h"

#include <fmt/core.h>

#include "app/cli/input/interruption.h"
#include "app/cli/input/study_input.h"
#include "app/cli/output/progress_line.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/document/scalar.h"
#include "core/document/text_file.h"
#include "core/hardware/gpus.h"
#include "core/measure/findings/failure_findings.h"
#include "core/settings/schema/lenient.h"
#include "core/sharding/candidate_settings.h"
#include "core/sharding/wording.h"
#include "core/targets/job_file.h"
#include "core/targets/sharding_export.h"
#include "core/workflows/file_kind.h"
#include "profiling/host/local/local_machine.h"

namespace tb::cli {
namespace {

Error usage(const std::string& cause, std::string remedy) {
  return {Error::Kind::Usage, "usage", cause, std::move(remedy)};
}

sharding::Cluster clusterOf(const ShardArguments& arguments, const Capabilities& capabilities) {
  if (arguments.devices % arguments.hosts.value_or(1) != 0) {
    throw usage(fmt::format("{} devices cannot be spread evenly over {} hosts.", arguments.devices, *arguments.hosts),
                "--devices counts those of all hosts.");
  }
  Gpu gpu = !arguments.gpu.empty()     ? findGpu(arguments.gpu)
            : arguments.memory.empty() ? sharding::defaultGpu(capabilities)
                                       : Gpu{"device"};
  if (!arguments.memory.empty()) {
    const double bytes = parseBytes(arguments.memory).value_or(0);
    if (bytes < 1 || bytes > 1e18)
      throw usage(fmt::format("--memory cannot be {}.", arguments.memory), "Give a size with its unit, such as 40GiB.");
    gpu.memoryBytes = static_cast<std::int64_t>(bytes);
  }
  return {arguments.devices, arguments.hosts, gpu};
}

/// Parses --mesh: named sizes such as "fsdp=-1,tp=8", where other axes get 1, or one size for each axis.
Value readMesh(const std::string& text, const Words& names) {
  Value::List sizes(contains(text, "=") ? names.size() : 0, Value(1));
  for (const std::string& entry : split(text, ',')) {
    const Words parts = split(entry, '=');
    const auto axis = std::ranges::find(names, lowered(trimmed(parts.front())));
    const Value size = typeScalar(trimmed(parts.back()));
    if (!size.isInteger() || (contains(text, "=") && (parts.size() != 2 || axis == names.end()))) {
      throw usage(fmt::format("--mesh cannot be {}.", text),
                  fmt::format("Give sizes such as fsdp=-1,tp=8 for the axes {}, or best.", listed(names, "and")));
    }
    (parts.size() == 2 ? sizes[static_cast<std::size_t>(axis - names.begin())] : sizes.emplace_back()) = size;
  }
  return sizes;
}

/// Drops warnings and mesh errors, except unknown keys: the planner validates the mesh, and nothing is measured.
Diagnostics withoutTheMesh(Diagnostics diagnostics) {
  std::erase_if(diagnostics, [](const Diagnostic& one) {
    const Words planned{"axis_dims", "axis_names", "dcn_axis_dims", "rules"};
    const bool isPlanned = !one.path.empty() && contains(planned, canonicalKey(one.path.back()));
    return one.code != "unknown_key" && (isPlanned || one.severity == Severity::Warning);
  });
  return diagnostics;
}

void requireNoError(const Diagnostics& diagnostics) {
  if (const Diagnostic* error = firstError(diagnostics)) {
    throw Error(Error::Kind::Invalid, "invalid_settings", "The settings are invalid: " + error->message,
                "Fix them first.");
  }
}

void takeCandidate(const Study& study, const std::string& wanted, ShardInput& input) {
  const Candidate* candidate = study.find(wanted.empty() ? study.baseline : wanted);
  if (candidate == nullptr) {
    Words names;
    for (const Candidate& one : study.candidates) names.push_back(one.name);
    throw Error(Error::Kind::Usage, "no_candidate", fmt::format("There is no candidate called {}.", wanted),
                fmt::format("Choose {} with --candidate.", listed(names, "or")));
  }
  input.request.settings = sharding::settingsToPlan(study, *candidate);
  input.where = {"candidates", candidate->name};
  requireNoError(withoutTheMesh(candidate->diagnostics));
}

/// Returns the name of the file's target.
std::string takeSettings(const std::string& path, const Capabilities& capabilities, ShardInput& input) {
  input.file = path;
  input.text = TextFile::read(path).text;
  const JobFile file = readJob(input.text, nullptr, {capabilities, fs::absolute(path).parent_path()});
  if (file.reading.kind == "study")
    throw usage(path + " is a study.", "Give it in place of the model, and choose its settings with --candidate.");
  const Diagnostics found = withoutTheMesh(file.reading.diagnostics);
  printDiagnostics(found, path, input.text, stderr);
  requireNoError(found);
  input.request.settings = file.reading.settings;
  return file.target->name;
}

ModelInfo readParams(const std::string& path) {
  const std::string text = TextFile::read(path).text;
  const Document document = parseDocument(text);
  if (const auto& error = document.error) {
    throw Error(Error::Kind::Invalid, "bad_params",
                fmt::format("{}, line {}: {}", path, error->span.line, error->message),
                "It must be JSON or YAML that maps paths to shapes.");
  }
  return sharding::readShapes(document.root);
}

ModelInfo readModel(const Machine& machine, const Study& study, bool trusted) {
  // The job's batch may be far too large for this machine, and the plan is for every layer.
  Conditions conditions = study.conditions;
  for (const std::string& key :
       Words{keys::workload::batch_size, keys::workload::sequence_length, keys::workload::layers})
    conditions.setAt(key, {});
  try {
    const Interruption interruption;
    ProgressLine progress;
    progress.show({study.model->shortName(), "loading"});
    ModelInfo info = machine.inspect(*study.model, conditions, trusted, interruption.token());
    if (!info.parameters.empty()) return info;
    throw Error(Error::Kind::Invalid, "no_parameters", study.model->shortName() + " shows no parameters.",
                "Give the model that it was made from, or its shapes with --params.");
  } catch (const Error& error) {
    if (trusted || !askToGoOn(error.code(), error.what())) throw;
  }
  return readModel(machine, study, true);
}

void takeOptions(const ShardArguments& arguments, Settings& settings) {
  if (!arguments.mesh.empty() && arguments.mesh != "best")
    settings.set(keys::sharding::axis_dims, readMesh(arguments.mesh, settings[keys::sharding::axis_names].texts()));
  if (arguments.dtype.empty()) return;
  const Field& field = *findField(settingsFields(), keys::precision::weights);
  const std::optional<Value> dtype = coerce(field, arguments.dtype);
  if (!dtype)
    throw usage(fmt::format("--dtype cannot be {}.", arguments.dtype),
                fmt::format("It must be {}.", expectation(field)));
  settings.setAt(field.key, *dtype);
}

/// The step to plan for: the defaults, overridden by the study's `workload`, if any, and then by the options.
sharding::Step stepOf(const ShardArguments& arguments, const sharding::Request& request,
                      const std::optional<Conditions>& workload) {
  sharding::Step step = workload
                            ? sharding::workloadStep(*request.model, request.settings, *workload, arguments.devices)
                            : sharding::defaultStep(*request.model, request.settings, arguments.devices);
  if (!arguments.task.empty()) step.training = arguments.task == "training";
  step.batchSize = arguments.batchSize.value_or(step.batchSize);
  if (arguments.sequenceLength) step.sequenceLength = arguments.sequenceLength;
  step.microBatches = arguments.microBatches.value_or(step.microBatches);
  step.checkpointing |= arguments.checkpointing;
  if (!arguments.optimizer.empty()) step.optimizer = &sharding::findOptimizer(arguments.optimizer);
  return step;
}

sharding::FrameworkChoice frameworkOf(const ShardArguments& arguments, const Settings& settings,
                                      const std::string& jobTarget, const ModelInfo& model) {
  using enum sharding::Framework;
  if (!arguments.framework.empty()) return {arguments.framework == nameOf(PyTorch) ? PyTorch : EasyDeL};
  if (!arguments.target.empty() && needsEasyDelPlan(findTarget(arguments.target)))
    return {EasyDeL, "the export is for it"};
  if (!arguments.params.empty() && !sharding::hasTorchNames(model)) return {EasyDeL, "the paths are not PyTorch's"};
  return sharding::chooseFramework(settings, jobTarget);
}

}  // namespace

ShardInput ShardInput::load(const ShardArguments& arguments) {
  if (arguments.input.empty() && arguments.params.empty())
    throw usage("There is nothing to plan for.", "Give a model, a study, or --params.");
  const LocalMachine machine(arguments.python);
  const Capabilities capabilities = machine.knownCapabilities();
  ShardInput input;
  sharding::Request& request = input.request;
  request.cluster = clusterOf(arguments, capabilities);
  request.mostMeshes = static_cast<std::size_t>(arguments.top);

  std::optional<StudyInput> source;
  std::optional<Conditions> workload;
  if (!arguments.input.empty()) {
    ModelArguments model;
    model.input = arguments.input;
    source = StudyInput::load(model, capabilities);
    if (kindOfFile(arguments.input) != FileKind::Model) workload = source->study.conditions;
  }
  std::string jobTarget = source && !source->jobText.empty() ? detectTarget(source->jobText).name : "";
  if (!arguments.settings.empty()) {
    const std::string target = takeSettings(arguments.settings, capabilities, input);
    if (target != ownTarget().name) jobTarget = target;
  } else if (workload) {
    input.file = arguments.input;
    // A job file's or a result's study is not that file's text.
    if (isFile(input.file) && TextFile::read(input.file).text == source->text) input.text = source->text;
    takeCandidate(source->study, arguments.candidate, input);
  } else if (!arguments.candidate.empty()) {
    throw usage("Only a study has candidates.", "Leave --candidate out.");
  }
  takeOptions(arguments, request.settings);

  const ModelInfo info =
      source ? readModel(machine, source->study, arguments.trustRemoteCode && !source->study.isCommand())
             : readParams(arguments.params);
  const auto [framework, reason] = frameworkOf(arguments, request.settings, jobTarget, info);
  request.frameworkReason = reason;
  request.model = std::make_shared<sharding::Model>(
      source ? sharding::Model::of(info, framework)
             : sharding::Model::fromShapes(info, framework, !request.settings.isChanged(keys::sharding::rules)));
  request.step = stepOf(arguments, request, workload);
  input.model = !arguments.model.empty() || !source ? arguments.model : loadableName(*source->study.model);
  return input;
}

}  // namespace tb::cli
