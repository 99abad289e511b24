#include "core/settings/study/study.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/parse.h"
#include "core/document/scalar.h"
#include "core/document/scripts/shell_words.h"
#include "core/document/yaml.h"
#include "core/settings/rules/model_rules.h"
#include "core/settings/rules/rules.h"
#include "core/settings/schema/field_reader.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/schema/target_defaults.h"
#include "core/settings/sections/fine_tuning.h"
#include "core/settings/sections/study_files.h"
#include "core/settings/sections/unmodelled.h"
#include "core/settings/study/rank_rules.h"

namespace tb {
namespace {

Value candidatesToValue(const std::vector<Candidate>& candidates, std::string_view target) {
  Value::Map entries;
  for (const Candidate& candidate : candidates)
    entries.emplace_back(candidate.name, toValueForTarget(target, candidate.settings));
  return entries;
}

bool isExported(std::string_view model) {
  return !startsWithCd(model) && (model.ends_with(".pt") || model.ends_with(".pt2"));
}

class StudyReader {
 public:
  StudyReader(Study& study, const Capabilities& capabilities, const Assumptions& assumptions)
      : study_(study), capabilities_(capabilities), assumptions_(assumptions) {}

  void read(const fs::path& folder) {
    checkVersion(study_.root, {}, study_.diagnostics);
    readFields(study_.root, {}, {"version", "model", "command", "directory", "baseline", "candidates"},
               study_.conditions, study_.diagnostics);
    if (!study_.root.isMap() && !study_.root.isNull()) return;
    readModel(folder);
    for (const StudyFile& file : studyFiles(study_.conditions, folder)) study_.conditions.setAt(file.key, file.text());
    checkConditions();
    normalizeFineTuning(study_.conditions);
    readCandidates();
    fitToRanks(study_);
    readBaseline();
  }

 private:
  void report(Diagnostic diagnostic) {
    locate(diagnostic, study_.root);
    study_.diagnostics.push_back(std::move(diagnostic));
  }

  void readModel(const fs::path& folder) {
    try {
      study_.model = sourceIn(study_.root, folder);
    } catch (const Error& error) {
      report({.code = error.code(),
              .message = fmt::format("{} {}", error.what(), error.remedy()),
              .path = {findLeniently(study_.root, "command").isNull() ? "model" : "command"}});
    }
  }

  std::string device() const { return capabilities_.resolveDevice(study_.conditions.get(keys::workload::device)); }

  bool exportedModel() const { return study_.model && study_.model->kind == ModelSource::Kind::Exported; }

  void checkConditions() {
    for (const Field* field : study_.conditions.changedFields()) {
      if (field->supported) continue;
      report({.code = "not_supported",
              .message = unsupportedMessage(*field, study_.conditions.valueAt(field->key)),
              .path = field->path(),
              .fix = Fix{"Use the default", {Edit::remove(field->path())}}});
    }
    if (exportedModel() && study_.conditions.training()) {
      report({.code = "exported_model_in_training",
              .message = "A .pt or .pt2 model is for inference, and the task is training.",
              .path = {"workload", "task"},
              .fix = Fix{"Measure inference", {Edit::set({"workload", "task"}, "inference")}}});
    }
    if (!isWellFormed(study_.conditions[keys::measure::unmodelled])) {
      report({.code = "wrong_type",
              .message = "measure.unmodelled must be a list of {key, why, changes_step}, as import writes it.",
              .path = {"measure", "unmodelled"},
              .fix = Fix{"Remove it", {Edit::remove({"measure", "unmodelled"})}}});
    }
    for (Diagnostic& found : checkModelWorkload(study_.model, study_.conditions)) report(std::move(found));
    if (!canTrain(study_.target()) && study_.conditions.training()) {
      report({.code = "target_cannot_train",
              .message = fmt::format("The {} target is for inference, and the task is training.", study_.target()),
              .path = {"measure", "target"},
              .fix = Fix{"Measure inference", {Edit::set({"workload", "task"}, "inference")}}});
    }
    if (capabilities_.probed && capabilities_.deviceName(device()).empty() && !assumptions_.gpu) {
      // Only a warning: the study may be meant for another machine.
      report({.severity = Severity::Warning,
              .code = "no_such_device",
              .message = fmt::format("This machine has no {}.", device()),
              .path = {"workload", "device"},
              .fix = Fix{"Use auto", {Edit::set({"workload", "device"}, "auto")}}});
    }
  }

  RuleContext ruleContext() const {
    const Conditions& conditions = study_.conditions;
    RuleContext context{.capabilities = capabilities_,
                        .training = conditions.training(),
                        .target = study_.target(),
                        .exportedModel = exportedModel()};
    if (study_.model) context.isCommand = study_.isCommand();
    if (study_.isCommand() && !conditions.training()) context.training.reset();  // the script will show
    if (!study_.isCommand() || conditions.isChanged(keys::workload::task)) context.generating = conditions.generating();
    if (capabilities_.probed || conditions.isChanged(keys::workload::device)) context.onGpu = device() != "cpu";
    for (std::size_t index = 0; index < capabilities_.gpus.size(); ++index) {
      if (device() == "cuda:" + std::to_string(index)) context.gpu = capabilities_.gpus[index];
    }
    if (study_.model && !assumptions_.model) {
      context.model = ModelFacts::fromConfig(*study_.model, conditions.get(keys::workload::sequence_length));
    }
    if (study_.model && study_.model->kind == ModelSource::Kind::PythonFile) context.modelFile = study_.model->location;
    context.adopt(assumptions_);
    context.hasAdapter = conditions.isChanged(keys::workload::adapter) || context.model.isAdapter;
    context.optimizer = conditions.get(keys::workload::optimizer);
    context.accumulation = conditions[keys::workload::accumulation].integer().value_or(1);
    const std::string& padding = conditions.get(keys::workload::padding);
    for (AttentionCall& call : context.model.attention) call.masked |= !padding.empty();
    context.model.shapesVary |= padding == "longest";
    return context;
  }

  void readCandidates() {
    const RuleContext context = ruleContext();
    const Path section = spelledPath(study_.root, {"candidates"});
    const Value& written = study_.root[section.front()];
    if (!written.isMap() && !written.isNull()) {
      report({.code = "wrong_type",
              .message = "candidates must map names to settings, as in `eager: {}`.",
              .path = section});
    } else if (written.entries().size() > kMaxCandidates) {
      report({.code = "too_large",
              .message = fmt::format("A study has at most {} candidates. Split it.", kMaxCandidates),
              .path = section});
    } else if (written.entries().empty()) {
      study_.candidates = defaultCandidates(study_.model ? study_.model->absoluteName() : "", device() != "cpu");
      // A static cache is transformers' own, and the user's code may build any model.
      const bool hasCaches =
          study_.conditions.generating() && study_.model && !study_.model->isCode() && !study_.isCommand();
      for (Candidate& candidate : study_.candidates) {
        candidate.settings = withTargetDefaults(candidate.settings, {}, context);
        if (hasCaches && candidate.settings.compiles()) candidate.settings.set(keys::generation::cache, "static");
      }
      study_.defaultCandidates = true;
    } else {
      for (const auto& entry : written.entries()) {
        Candidate& candidate = study_.candidates.emplace_back(Candidate{entry.first, {}});
        const Path where{section.front(), entry.first};
        if (trimmed(entry.first).empty())
          report({.code = "no_name", .message = "A candidate needs a name.", .path = where});
        candidate.settings = readSettings(study_.root, where, context, candidate.diagnostics);
      }
    }
  }

  void readBaseline() {
    if (study_.candidates.empty()) return;
    const Value& written = findLeniently(study_.root, "baseline");
    study_.baseline = written.isNull() ? study_.candidates.front().name : spelling(written);
    if (study_.find(study_.baseline) != nullptr) return;
    Words names;
    for (const Candidate& candidate : study_.candidates) names.push_back(candidate.name);
    const std::string guess = closest(study_.baseline, names).value_or(names.front());
    report({.code = "unknown_baseline",
            .message = fmt::format("The baseline, {}, is not one of the candidates.", elided(toYamlLine(written), 60)),
            .path = {"baseline"},
            .fix = Fix{"Use " + guess, {Edit::set({"baseline"}, guess)}}});
  }

  Study& study_;
  const Capabilities& capabilities_;
  const Assumptions& assumptions_;
};

}  // namespace

ModelSource sourceIn(const Value& root, const fs::path& folder) {
  const Value& model = findLeniently(root, "model");
  const Value& command = findLeniently(root, "command");
  const Value& directory = findLeniently(root, "directory");
  const auto invalid = [](const char* cause, const char* remedy) {
    return Error(Error::Kind::Invalid, "bad_command", cause, remedy);
  };
  if (command.isNull()) {
    if (!directory.isNull()) throw invalid("directory is where a command runs, and there is none.", "Remove it.");
    const std::string name = model.isNull() ? "" : spelling(model);
    if (startsWithCd(trimmed(name))) throw invalid("The model is a command.", "Give it as `command`.");
    return ModelSource::resolve(name, folder);
  }
  if (!model.isNull()) throw invalid("A study has a model or a command, not both.", "Remove one.");
  const fs::path base = absolutePath(directory.isNull() ? "." : spelling(directory), folder);
  const auto isNested = [](const Value& one) { return one.isList() || one.isMap(); };
  if (command.isMap() || std::ranges::any_of(command.items(), isNested))
    throw invalid("A command is a list of words, or one line of text.",
                  "Put a word with a colon or brackets in quotes.");
  Words words;
  for (const Value& word : command.items()) words.push_back(spelling(word));
  // One word that is no file is a whole command line, as in [python train.py].
  if (words.size() == 1 && !isFile(base / words.front())) return ModelSource::of(Command::parse(words.front(), base));
  for (std::string& word : words) word = quoteForShell(word);
  return ModelSource::of(Command::parse(command.isList() ? join(words, " ") : spelling(command), base));
}

const Candidate* Study::find(std::string_view name) const {
  const auto found =
      std::find_if(candidates.begin(), candidates.end(), [&](const Candidate& one) { return one.name == name; });
  return found != candidates.end() ? &*found : nullptr;
}

Conditions Study::conditionsAsWritten() const {
  Conditions written = conditions;
  for (const StudyFile& file : studyFiles(conditions)) {
    if (const Value* path = root.findPath(spelledPath(root, split(file.key, '.')))) written.setAt(file.key, *path);
  }
  return written;
}

Value Study::toValue() const {
  Value result = Value::map({{"version", kSettingsVersion}});
  const Value::Map source = model && model->isCommand() ? model->studyEntries({})
                                                        : Value::Map{{"model", spelling(findLeniently(root, "model"))}};
  for (const auto& [key, value] : source) result.set(key, value);
  const Value sections = conditionsAsWritten().toValue();
  for (const auto& [name, section] : sections.entries()) result.set(name, section);
  result.set("baseline", baseline);
  result.set("candidates", candidatesToValue(candidates, target()));
  return result;
}

bool isStudy(const Value& root) {
  const Words studyKeys{"model", "command", "workload", "measure", "baseline", "candidates"};
  return std::any_of(root.entries().begin(), root.entries().end(),
                     [&](const auto& entry) { return contains(studyKeys, canonicalKey(entry.first)); });
}

Study readStudy(std::string_view text, const fs::path& folder, const Capabilities& capabilities,
                const Assumptions& assumptions) {
  return readStudy(parseDocument(text), folder, capabilities, assumptions);
}

Study readStudy(Document document, const fs::path& folder, const Capabilities& capabilities,
                const Assumptions& assumptions) {
  Study study;
  if (document.error) {
    study.blocker = study.diagnostics.emplace_back(*document.error);
    return study;
  }
  study.root = std::move(document.root);
  StudyReader(study, capabilities, assumptions).read(folder);
  if (const Diagnostic* error = firstError(study.diagnostics)) study.blocker = *error;
  for (const Candidate& candidate : study.candidates) {
    study.diagnostics.insert(study.diagnostics.end(), candidate.diagnostics.begin(), candidate.diagnostics.end());
  }
  std::stable_sort(study.diagnostics.begin(), study.diagnostics.end(),
                   [](const Diagnostic& a, const Diagnostic& b) { return a.span.begin < b.span.begin; });
  return study;
}

std::vector<Candidate> defaultCandidates(std::string_view model, bool onGpu) {
  std::vector<Candidate> candidates;
  const auto add = [&](const char* name, const Value::Map& changes) {
    Candidate& candidate = candidates.emplace_back(Candidate{name, {}});
    for (const auto& [key, value] : changes) candidate.settings.setAt(key, value);
  };
  if (isExported(model)) {  // there is nothing left to compile
    add("native", {});
    if (onGpu) add("graph", {{keys::cuda_graph::impl, "full_iteration"}});
    return candidates;
  }
  add(startsWithCd(model) ? "script" : "eager", {});
  add("bf16", {{keys::precision::autocast, "bfloat16"}});
  add("compiled", {{keys::compile::enabled, true}});
  add("compiled-bf16", {{keys::compile::enabled, true}, {keys::precision::autocast, "bfloat16"}});
  if (onGpu) {
    add("graphs-bf16", {{keys::compile::enabled, true},
                        {keys::compile::mode, "reduce-overhead"},
                        {keys::precision::autocast, "bfloat16"}});
  }
  return candidates;
}

std::string newStudyText(const ModelSource& model, const fs::path& folder, bool onGpu) {
  const std::vector<Candidate> candidates = defaultCandidates(model.absoluteName(), onGpu);
  Value study = Value::map({{"version", kSettingsVersion}});
  for (const auto& [key, value] : model.studyEntries(folder)) study.set(key, value);
  if (!model.isCommand()) study.setPath({"workload", "task"}, "inference");
  study.set("baseline", candidates.front().name);
  study.set("candidates", candidatesToValue(candidates, ""));
  return toYaml(study);
}

std::string candidateLetter(std::size_t index) {
  return (index < 26 ? "" : candidateLetter(index / 26 - 1)) + static_cast<char>('A' + index % 26);
}

}  // namespace tb
