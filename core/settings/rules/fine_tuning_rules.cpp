#include "core/settings/rules/fine_tuning_rules.h"

#include <array>
#include <map>

#include <fmt/core.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "core/settings/rules/rule_groups.h"
#include "core/settings/sections/fine_tuning.h"

namespace tb {
namespace {

constexpr std::int64_t kMostAccumulation = 4096;

bool needsTraining(std::string_view key) {
  namespace own = keys::workload;
  return contains(
      Words{own::accumulation, own::optimizer, own::max_grad_norm, own::frozen, own::frozen_parts, own::chunked_loss},
      key);
}

bool needsPadding(std::string_view key) {
  return contains(Words{keys::workload::min_sequence_length, keys::workload::pad_to_multiple_of}, key);
}

/// Why a regular expression does not compile. Python's syntax is PCRE's, but for rarities.
std::optional<std::string> problemWithPattern(const std::string& pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), 0, &error, &offset, nullptr);
  if (code != nullptr) {
    pcre2_code_free(code);
    return std::nullopt;
  }
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

class FineTuningChecker {
  using enum ModelSource::Kind;

 public:
  FineTuningChecker(const std::optional<ModelSource>& model, const Conditions& conditions)
      : model_(model), conditions_(conditions) {}

  Diagnostics check() {
    for (const Field* field : conditions_.changedFields()) checkInPlay(*field);
    if (conditions_.isChanged(keys::workload::adapter)) checkAdapter();
    if (conditions_.isChanged(keys::workload::frozen)) checkFrozen();
    if (conditions_.isChanged(keys::workload::padding)) checkPadding();
    if (conditions_.get(keys::workload::chunked_loss)) checkChunkedLoss();
    if (conditions_[keys::workload::accumulation].integer() > kMostAccumulation) {
      report("accumulation", "too_large", fmt::format("A step has at most {} batches.", kMostAccumulation),
             setting("Use " + std::to_string(kMostAccumulation), "accumulation", kMostAccumulation));
    }
    return std::move(found_);
  }

 private:
  static Path pathOf(const std::string& key) { return split("workload." + key, '.'); }
  static Fix setting(std::string title, const std::string& key, Value value) {
    return {std::move(title), {Edit::set(pathOf(key), std::move(value))}};
  }

  /// Adds an error at a key of the workload. Without a fix of its own, it offers to remove the key.
  Diagnostic& report(const std::string& key, const char* code, std::string message, std::optional<Fix> fix = {}) {
    return found_.emplace_back(Diagnostic{.code = code,
                                          .message = std::move(message),
                                          .path = pathOf(key),
                                          .fix = fix ? *fix : Fix{"Remove it", {Edit::remove(pathOf(key))}}});
  }

  bool mayBeTransformers() const { return !model_ || model_->kind == Folder || model_->kind == HubId; }

  void checkInPlay(const Field& field) {
    if (isInPlay(field, conditions_)) return;
    if (needsTraining(field.key)) {
      report(field.path().back(), "needs_training", field.key + " is for training, and the task is inference.");
    } else {
      report(field.path().back(), "needs_padding", field.key + " is for padded rows, and workload.padding is not set.",
             setting("Pad to the longest row", "padding", "longest"));
    }
  }

  void checkAdapter() {
    const Value& written = conditions_[keys::workload::adapter];
    if (model_ && model_->kind == Exported) {
      report("adapter", "not_for_this_model", "A .pt or .pt2 model has no modules that could take an adapter.");
      return;
    }
    if (!written.isMap()) {
      report("adapter", "wrong_type", "workload.adapter must be a mapping, such as {rank: 16, targets: all-linear}.",
             written == Value(false) ? std::nullopt
                                     : std::optional(setting("Use peft's defaults", "adapter", Value::map())));
      return;
    }
    const std::size_t first = found_.size();
    const FieldValues adapter = readAdapter(written, found_);
    for (std::size_t index = first; index < found_.size(); ++index) respellPeftsKey(found_[index]);
    if (adapter.valueAt("adapter.dropout").number() >= 1)
      report("adapter.dropout", "wrong_type", "adapter.dropout is a rate, and must be below 1.");
    if (const Value& saved = adapter.valueAt("adapter.modules_to_save"); !saved.isNull() && !namesIn(saved))
      report("adapter.modules_to_save", "wrong_type", "adapter.modules_to_save must list names, such as [lm_head].");
    checkTargets(adapter.valueAt("adapter.targets"));
    checkBase(adapter);
  }

  void respellPeftsKey(Diagnostic& found) const {
    static const std::map<std::string, std::string> kOurs{{"r", "rank"},
                                                          {"lora_r", "rank"},
                                                          {"lora_alpha", "alpha"},
                                                          {"lora_dropout", "dropout"},
                                                          {"target_modules", "targets"}};
    const auto ours = kOurs.find(found.path.back());
    if (ours == kOurs.end() || conditions_[keys::workload::adapter].find(ours->second) != nullptr) return;
    found.message = fmt::format("{} is called {} here.", ours->first, ours->second);
    found.fix = Fix{"Rename to " + ours->second, {Edit::rename(found.path, ours->second)}};
  }

  void checkTargets(const Value& targets) {
    const std::string key = "adapter.targets";
    const Fix allLinear = setting("Use all-linear", key, "all-linear");
    const std::string& text = targets.text();
    if (targets.isNull()) {
      if (!mayBeTransformers())
        report(key, "no_adapter_targets", "peft has default targets only for transformers models.", allLinear);
    } else if (!isTargetPattern(targets)) {
      if (namesIn(targets)) return;
      report(key, "wrong_type", "adapter.targets must be a list of names, all-linear or a regular expression.",
             allLinear);
    } else if (const auto problem = problemWithPattern(text)) {
      report(key, "bad_pattern", fmt::format("adapter.targets is no regular expression: {}.", *problem), allLinear);
    } else if (text.find_first_of(".*+?|\\([") == std::string::npos) {
      report(key, "targets_as_pattern",
             fmt::format("As a text, {} must be a module's whole path. In a list, it is the end of any.",
                         elided(text, 40)),
             text == "all" ? allLinear : setting("Make it a list", key, Words{text}))
          .severity = Severity::Warning;
    }
  }

  void checkBase(const FieldValues& adapter) {
    const std::string& scheme = adapter.valueAt("adapter.quantization").text();
    if (!scheme.empty() && !mayBeTransformers())
      report("adapter.quantization", "not_for_this_model", "Only a transformers model can be loaded quantized.");
    if (adapter.isChangedAt("adapter.double_quantization") && !scheme.ends_with('4'))
      report("adapter.double_quantization", "needs_4_bits", "Only an nf4 or fp4 base has scales to quantize.");
    if (!model_ || model_->kind != Folder || !isFile(fs::path(model_->location) / "adapter_config.json")) return;
    for (const Field* field : adapter.changedFields()) {
      if (!field->key.ends_with("quantization"))
        report(field->key, "saved_adapter", "The model is a saved adapter, whose own config sets " + field->key + ".");
    }
  }

  void checkFrozen() {
    const auto patterns = namesIn(conditions_[keys::workload::frozen]);
    if (!patterns || contains(*patterns, "!")) {
      report("frozen", "wrong_type",
             "workload.frozen must list patterns. Put those with !, * or brackets in quotes: ['*', '!layers.[0-3]'].");
    } else if (!patterns->empty() && !conditions_.isChanged(keys::workload::frozen_parts) &&
               std::ranges::all_of(*patterns, [](const std::string& one) { return one.starts_with('!'); })) {
      Words all = *patterns;
      all.insert(all.begin(), "*");
      report("frozen", "only_exemptions", "workload.frozen only exempts, and so freezes nothing.",
             setting("Freeze all the rest", "frozen", all));
    }
  }

  void checkPadding() {
    const auto shortest = conditions_.get(keys::workload::min_sequence_length);
    const auto longest = conditions_.get(keys::workload::sequence_length);
    if (!mayBeTransformers()) {
      report("padding", "not_for_this_model",
             "workload.padding is for transformers models. For another, list several samples in workload.inputs.");
    } else if (conditions_.isChanged(keys::workload::inputs) || conditions_.isChanged(keys::workload::inputs_file)) {
      report("padding", "conflicting_inputs", "workload.padding makes the inputs, and the study also gives its own.");
    } else if (longest && shortest > longest) {
      report("min_sequence_length", "conflicting_lengths",
             fmt::format("The shortest row cannot be longer than workload.sequence_length, {}.", *longest));
    }
  }

  void checkChunkedLoss() {
    const std::string& task = conditions_.get(keys::workload::model_task);
    if (!mayBeTransformers() || !contains(Words{"", "causal_lm", "image_text_to_text"}, task)) {
      report("chunked_loss", "not_for_this_model",
             "workload.chunked_loss is for transformers' causal language models.");
    } else if (conditions_.isChanged(keys::workload::loss)) {
      report("chunked_loss", "conflicting_losses", "workload.loss needs the logits, which a chunked loss never makes.");
    }
  }

  const std::optional<ModelSource>& model_;
  const Conditions& conditions_;
  Diagnostics found_;
};

}  // namespace

bool isInPlay(const Field& field, const Conditions& conditions) {
  if (needsTraining(field.key)) return conditions.training();
  if (field.key == keys::workload::new_tokens || field.section() == "generation") return conditions.generating();
  if (field.key == keys::workload::padding) return !conditions.generating();
  return !needsPadding(field.key) || conditions.isChanged(keys::workload::padding);
}

Diagnostics checkFineTuning(const std::optional<ModelSource>& model, const Conditions& conditions) {
  if (model && model->isCommand()) return {};  // it takes none of these fields, which checkModelWorkload() says
  return FineTuningChecker(model, conditions).check();
}

void checkUpdate(RuleReport& report) {
  const std::string& implementation = report.settings.get(keys::training::optimizer);
  if (!hasImplementation(report.context.optimizer, implementation)) {
    report.add(Severity::Error, "no_such_implementation", {keys::training::optimizer},
               fmt::format("workload.optimizer is {}, which has no {} implementation.", report.context.optimizer,
                           implementation),
               RuleReport::removing("Remove it", keys::training::optimizer));
  }
  if (report.context.accumulation > 1 && report.settings.get(keys::cuda_graph::impl) == "full_iteration") {
    report.add(Severity::Error, "graph_with_accumulation", {keys::cuda_graph::impl},
               "A full_iteration graph overwrites the gradients, and workload.accumulation must add them up.",
               RuleReport::setting("Capture each layer", keys::cuda_graph::impl, "local"));
  }
}

}  // namespace tb
