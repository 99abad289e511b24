#include "core/settings/rules/model_rules.h"

#include <fmt/core.h>

#include "core/model/safetensors.h"
#include "core/settings/rules/fine_tuning_rules.h"
#include "core/settings/sections/input_specs.h"
#include "core/settings/sections/study_files.h"

namespace tb {
namespace {

class Checker {
  using enum ModelSource::Kind;

 public:
  Checker(const std::optional<ModelSource>& model, const Conditions& conditions)
      : model_(model), conditions_(conditions) {}

  Diagnostics check() {
    checkFiles();
    checkInputs();
    if (isSet("weights") && isSet("random_weights"))
      report("random_weights", "conflicting_weights", "The weights cannot both be random and come from a file.");
    if (isSet("loss") && !conditions_.training())
      report("loss", "loss_ignored", "workload.loss has no effect on inference.", Severity::Warning);
    checkGenerating();
    if (model_) checkKind();
    std::ranges::move(checkFineTuning(model_, conditions_), std::back_inserter(found_));
    return std::move(found_);
  }

 private:
  bool isSet(const std::string& key) const { return conditions_.isChangedAt("workload." + key); }

  void report(const std::string& key, const char* code, std::string message, Severity severity = Severity::Error) {
    const Path path{"workload", key};
    found_.push_back({.severity = severity,
                      .code = code,
                      .message = std::move(message),
                      .path = path,
                      .fix = Fix{"Remove it", {Edit::remove(path)}}});
  }

  void checkGenerating() {
    if (model_ && model_->isCommand()) return;
    if (!conditions_.generating()) {
      if (isSet("new_tokens"))
        report("new_tokens", "only_in_generation", "workload.new_tokens has no effect unless the task is generation.");
      if (!found_.empty() && found_.back().code == "only_in_generation")
        found_.back().fix = Fix{"Measure generation", {Edit::set({"workload", "task"}, "generation")}};
      return;
    }
    if (model_ && (model_->kind == Exported || model_->kind == Library))
      report("task", "cannot_generate", "An exported model or an image model has no generate().");
    if (isSet("ranks")) report("ranks", "not_for_generation", "Generation is measured on one device.");
    if (isSet("padding")) {
      report("padding", "not_for_generation",
             "workload.padding pads on the right, where tokens are generated. Give prompts in workload.inputs_file.");
    }
  }

  void checkFiles() {
    for (const char* key : {"weights", "inputs_file", "loss"}) {
      if (isSet(key) && !conditions_.valueAt(std::string("workload.") + key).isText())
        report(key, "wrong_type", fmt::format("workload.{} must be a path.", key));
    }
    for (const StudyFile& file : studyFiles(conditions_)) {
      const std::string key = split(file.key, '.').back();
      if (key == "loss" && file.path.extension() != ".py") {
        report(key, "wrong_type", "workload.loss must be file.py or file.py:function.");
      } else if (!isFile(file.path) && !(key == "weights" && isFolder(file.path))) {
        const bool meansRandom = key == "weights" && file.path.filename() == "random";
        report(key, "file_not_found", file.path.string() + " does not exist.");
        if (!meansRandom) continue;
        found_.back().fix->title = "Use random weights";
        found_.back().fix->edits.insert(found_.back().fix->edits.begin(),
                                        Edit::set({"workload", "random_weights"}, true));
      }
    }
  }

  void checkInputs() {
    const Value& inputs = conditions_[keys::workload::inputs];
    if (inputs.isNull()) return;
    const auto hasShape = [](const Value& entry) { return entry["shape"].isList(); };
    const bool ignored = model_ && model_->kind != Exported && inputs.isList() && arePositional(inputs);
    const auto problem = problemWithInputs(inputs);
    if (problem && !(ignored && std::ranges::all_of(inputs.items(), hasShape))) {
      found_.push_back({.code = "wrong_type", .message = *problem, .path = {"workload", "inputs"}});
    } else if (ignored) {
      report("inputs", "inputs_ignored",
             "Inputs without names are for .pt and .pt2 models. To change one of this model's, give its name.",
             Severity::Warning);
    }
  }

  void refuse(const Words& keys, const char* subject) {
    for (const std::string& key : keys) {
      if (isSet(key)) report(key, "not_for_this_model", fmt::format("workload.{} has no effect on {}.", key, subject));
    }
  }

  void checkKind() {
    for (const Field* field : conditions_.changedFields()) {
      if (appliesTo(*field, model_->isCommand())) continue;
      found_.push_back(
          {.code = "not_for_this_model",
           .message = model_->isCommand()
                          ? fmt::format("{} has no effect on a command, whose own arguments decide.", field->key)
                          : fmt::format("{} is only for a command.", field->key),
           .path = field->path(),
           .fix = Fix{"Remove it", {Edit::remove(field->path())}}});
    }
    switch (model_->kind) {
      case Exported: return refuse({"model_task", "weights", "random_weights", "layers"}, "a .pt or .pt2 model");
      case PythonFile:
      case PythonModule: return refuse({"model_task", "random_weights"}, "a model that your own function builds");
      case Library: return refuse({"model_task", "layers", "sequence_length"}, "a timm or torchvision model");
      case Weights: return reportOnlyWeights();
      case Command:
      case Folder:
      case HubId: break;
    }
  }

  void reportOnlyWeights() {
    Diagnostic diagnostic{.code = std::string(kOnlyWeightsCode),
                          .message = model_->shortName() +
                                     " holds weights, which can be inspected but not run. Name the model that they "
                                     "belong to, and give them as workload.weights.",
                          .path = {"model"}};
    if (const fs::path folder = fs::path(model_->location).parent_path(); isFile(folder / "config.json")) {
      diagnostic.fix = Fix{"Use the model in its folder", {Edit::set({"model"}, folder.string())}};
      if (safetensorsIn(folder) != model_->location)
        diagnostic.fix->edits.push_back(Edit::set({"workload", "weights"}, model_->location));
    }
    found_.push_back(std::move(diagnostic));
  }

  const std::optional<ModelSource>& model_;
  const Conditions& conditions_;
  Diagnostics found_;
};

}  // namespace

Diagnostics checkModelWorkload(const std::optional<ModelSource>& model, const Conditions& conditions) {
  return Checker(model, conditions).check();
}

void checkWeightFiles(const ModelSource& model, const Conditions& conditions, bool toRun) {
  const fs::path given = conditions[keys::workload::weights].text();
  const bool usesOwn =
      given.empty() && model.kind == ModelSource::Kind::Folder && !conditions.get(keys::workload::random_weights);
  const fs::path path = usesOwn ? safetensorsIn(model.location) : isFolder(given) ? safetensorsIn(given) : given;
  if (!isSafetensors(path)) return;
  if (toRun || !usesOwn) {
    readSafetensors(path);
    return;
  }
  // Skip Git LFS pointers: a clone without its large files is as usable as a config alone.
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(model.location, unreadable)) {
    const fs::path& file = entry.path();
    const bool isPart = file.extension() == ".safetensors" && file.filename().string().starts_with("model");
    if (isPart && isFile(file) && readHead(file, 8) != "version ") readSafetensors(file);
  }
}

std::string modelReductionLabel(const Conditions& conditions) {
  Words parts;
  if (conditions.get(keys::workload::random_weights)) parts.emplace_back("random weights");
  if (const auto layers = conditions.get(keys::workload::layers))
    parts.push_back("cut to " + counted(static_cast<std::size_t>(*layers), "layer"));
  return join(parts, ", ");
}

}  // namespace tb
