// Reads and writes CUDA graph settings in both spellings: that of release 0.17, still accepted, and that of 0.18 on.

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/document/scalar.h"
#include "core/targets/megatron/job.h"

namespace tb::megatron {
namespace {

constexpr const char* kWholeStep = "full_iteration";
constexpr const char* kWholeInference = "full_iteration_inference";
const Words kImpls{"none", "local", "transformer_engine", kWholeStep};
const Words kScopes{"none", "layer", "block"};
const Words kModuleNames{"attn", "mlp", "moe", "moe_router", "moe_preprocess", "mamba"};

std::string plain(std::string_view word) {
  return replaced(lowered(trimmed(word)), '-', '_');
}

/// Resolves the CUDA graph fields in the order that Megatron does. Each step returns false on the first error.
class SpellingReader {
 public:
  SpellingReader(const Value& fields, bool fromFlags, bool before018)
      : fields_(fields),
        fromFlags_(fromFlags),
        before018_(before018),
        impl_(fields.find(kImpl) != nullptr ? fields[kImpl] : Value("none")) {}

  Spelling read() {
    if (readOldSwitches() && chooseList() && readModules() && migrateOldValues() && readImplAndScope()) checkRelease();
    return std::move(result_);
  }

 private:
  bool refuse(const char* code, const char* field, std::string message, std::optional<Fix> fix = {}) {
    result_.refusal = {.code = code, .message = std::move(message), .path = {field}, .fix = std::move(fix)};
    return false;
  }
  static Fix removing(const char* field) { return {fmt::format("Remove {}", field), {Edit::remove({field})}}; }
  void deprecate(const char* field, const std::string& message) {
    result_.outdated.push_back({Severity::Warning, "deprecated", message, {field}});
  }

  bool refuseChoice(const char* code, const char* field, const Value& given, const Words& choices) {
    const std::string guess = closest(plain(spelling(given)), choices).value_or("none");
    return refuse(code, field, fmt::format("{} must be {}, not {}.", field, listed(choices, "or"), shown(given)),
                  Fix{"Use " + guess, {Edit::set({field}, guess)}, guess == plain(spelling(given))});
  }

  bool readOldSwitches() {
    const bool local = isTruthy(fields_[kOldLocal]);
    const bool external = isTruthy(fields_[kOldExternal]);
    if (!local && !external) return true;
    const char* field = local ? kOldLocal : kOldExternal;
    if (impl_ != Value("none"))
      return refuse("old_flag_with_impl", field,
                    fmt::format("{} is the old way to choose {}, so the two cannot go together.", field, kImpl),
                    removing(field));
    if (local && external)
      return refuse("both_old_flags", kOldExternal,
                    "enable_cuda_graph and external_cuda_graph choose different implementations.",
                    removing(kOldExternal));
    impl_ = local ? "local" : "transformer_engine";
    deprecate(field, fmt::format("{} is deprecated. It means {}: {}.", field, kImpl, impl_.text()));
    return true;
  }

  bool chooseList() {
    if (fields_[kOldModules].isNull()) return true;
    const Value& modules = fields_[kModules];
    if (!modules.isNull() && (fromFlags_ || (modules != Value::list() && modules != Value("full")))) {
      return refuse("scope_and_modules", kOldModules,
                    "cuda_graph_scope is the old name of cuda_graph_modules, so the two cannot go together.",
                    removing(kOldModules));
    }
    listField_ = kOldModules;
    if (!before018_) deprecate(kOldModules, "cuda_graph_scope is deprecated. It is now called cuda_graph_modules.");
    return true;
  }

  /// A fix for the list's separators and misspellings; empty unless every item can be corrected.
  std::optional<Fix> respelledList(const Words& items) const {
    Words meant;
    bool safe = true;
    for (const std::string& item : items) {
      std::string words = replaced(item, ',', ' ');
      std::erase_if(words, [](char c) { return c == '[' || c == ']'; });
      for (const std::string& word : split(words, ' ')) {
        if (word.empty()) continue;
        const bool old = contains(Words{"full", kWholeStep, kWholeInference}, plain(word));
        const auto guess = old ? plain(word) : closest(plain(word), kModuleNames);
        if (!guess) return std::nullopt;
        safe &= *guess == plain(word);
        meant.push_back(*guess);
      }
    }
    return Fix{
        meant.empty() ? "Capture whole layers" : "Use " + listed(meant, "and"), {Edit::set({listField_}, meant)}, safe};
  }

  bool readModules() {
    const Value& given = fields_[listField_];
    Words items = given.isList()                                          ? Words()
                  : given.isNull() || (given == Value("") && !before018_) ? Words()
                                                                          : split(spelling(given), ',');
    for (const Value& item : given.items()) items.push_back(spelling(item));
    if (contains(items, "full")) {
      std::erase(items, "full");
      if (given.items().size() > 1 || contains(given.text(), ",")) {
        return refuse("full_not_alone", listField_, "full means the whole layer, so it must stand alone.",
                      Fix{"Remove full", {Edit::set({listField_}, items)}});
      }
      deprecate(listField_, "The value full is deprecated. No modules at all mean the whole layer.");
    }
    for (const std::string& item : items) {
      if (item == kWholeStep || item == kWholeInference) {
        if (!contains(oldValues_, item)) oldValues_.push_back(item);
      } else if (contains(kModuleNames, item)) {
        result_.capture.modules.push_back(item);
      } else {
        return refuse("unknown_module", listField_,
                      fmt::format("{} is not a module. They are {}{}.", shown(item), listed(kModuleNames, "and"),
                                  fromFlags_ ? ", each a word of its own" : ""),
                      respelledList(items));
      }
    }
    return true;
  }

  bool migrateOldValues() {
    if (oldValues_.empty()) return true;
    if (before018_) return takeOldValuesAsCurrent();
    if (oldValues_.size() > 1)
      return refuse("two_old_values", listField_,
                    "full_iteration is for training and full_iteration_inference is not. Keep one.");
    if (!checkScopeName()) return false;
    const std::string& old = oldValues_.front();
    const bool training = old == kWholeStep;
    if (impl_ != Value("none") && impl_ != Value("local") && !(training && impl_ == Value(kWholeStep))) {
      return refuse("old_value_vs_impl", listField_,
                    fmt::format("The old value {} cannot go with the impl {}.", old, shown(impl_)),
                    Fix{"Use the impl local", {Edit::set({kImpl}, "local")}});
    }
    if (!scope_.isNull() && scope_.text() != (training ? "none" : "block")) {
      return refuse("old_value_vs_inference_scope", kScope,
                    fmt::format("The old value {} cannot go with this inference scope.", old), removing(kScope));
    }
    if (training) impl_ = kWholeStep;
    if (!training && impl_ == Value("local")) scope_ = "block";
    deprecate(listField_, fmt::format("{} is deprecated as a module. It {}.", old,
                                      training                  ? "is now an impl"
                                      : impl_ == Value("local") ? "means the inference scope block"
                                                                : "does nothing unless the impl is local"));
    return true;
  }

  bool takeOldValuesAsCurrent() {
    const bool training = contains(oldValues_, kWholeStep);
    if (training && impl_ == Value("transformer_engine")) {
      return refuse("old_value_vs_impl", listField_, "full_iteration needs the impl local.",
                    Fix{"Use the impl local", {Edit::set({kImpl}, "local")}});
    }
    if (impl_ != Value("local")) return true;
    if (!training) scope_ = "block";
    // Release 0.17 validates any modules listed beside full_iteration as if it were absent.
    if (training && oldValues_.size() == 1 && result_.capture.modules.empty()) impl_ = kWholeStep;
    return true;
  }

  bool checkScopeName() {
    return scope_.isNull() || contains(kScopes, scope_.text()) ||
           refuseChoice("unknown_inference_scope", kScope, scope_, kScopes);
  }

  bool readImplAndScope() {
    if (!contains(kImpls, impl_.text())) return refuseChoice("unknown_impl", kImpl, impl_, kImpls);
    if (!checkScopeName()) return false;
    result_.capture.impl = impl_.text();
    result_.capture.inferenceScope = scope_.text();
    result_.capture.warmupSteps = fields_[kWarmup].integer().value_or(3);
    result_.refusal = checkInferenceScope(result_.capture);
    return !result_.refusal;
  }

  void checkRelease() {
    for (const char* field : {kImpl, kModules, kScope}) {
      const bool isNewer = field == kImpl ? fields_[field] == Value(kWholeStep) : fields_.find(field) != nullptr;
      if (!before018_ || !isNewer) continue;
      result_.outdated.push_back(
          {.code = "not_in_release",
           .message = fmt::format("{}{} arrived in release 0.18.", field, field == kImpl ? ": full_iteration" : ""),
           .path = {field}});
    }
  }

  const Value& fields_;
  bool fromFlags_;
  bool before018_;
  Value impl_;
  Value scope_ = fields_[kScope];
  const char* listField_ = kModules;
  Words oldValues_;
  Spelling result_;
};

}  // namespace

Spelling readSpelling(const Value& fields, bool fromFlags, bool before018) {
  return SpellingReader(fields, fromFlags, before018).read();
}

std::vector<Edit> respell(const Value& fields, const GraphCapture& capture, bool fromFlags, bool before018) {
  std::vector<Edit> edits;
  const auto has = [&](const char* field) { return fields.find(field) != nullptr; };
  const auto set = [&](const char* field, const Value& value) {
    if (!has(field) || fields[field] != value) edits.push_back(Edit::set({field}, value));
  };
  // An old key is renamed where it can be, so that the new one keeps its place and its comment.
  const auto retire = [&](const char* old, const char* successor, bool wanted) {
    const bool renames = wanted && !has(successor) &&
                         std::ranges::none_of(edits, [&](const Edit& edit) { return edit.value == Value(successor); });
    edits.push_back(renames ? Edit::rename({old}, successor) : Edit::remove({old}));
  };

  const bool wholeStep = capture.impl == kWholeStep;
  const std::string impl = before018 && wholeStep ? "local" : capture.impl;
  for (const char* old : {kOldLocal, kOldExternal}) {
    if (isTruthy(fields[old])) retire(old, kImpl, true);
  }
  if (impl != "none" || has(kImpl) || !edits.empty()) set(kImpl, impl);

  Words modules = capture.modules;
  if (before018 && wholeStep) modules = {kWholeStep};
  if (before018 && capture.inferenceScope == "block") modules.emplace_back(kWholeInference);
  const char* listField = before018 ? kOldModules : kModules;
  const char* otherField = before018 ? kModules : kOldModules;
  const bool hasOther = before018 ? has(otherField) : !fields[otherField].isNull();
  // Left out of a config, the list is "full", which draws a warning.
  const bool writesList = !modules.empty() || has(listField) || (!fromFlags && impl != "none");
  if (hasOther) retire(otherField, listField, writesList);
  if (writesList) set(listField, modules);

  if (!before018 && !capture.inferenceScope.empty()) {
    set(kScope, capture.inferenceScope);
  } else if (before018 ? has(kScope) : !fields[kScope].isNull()) {
    edits.push_back(Edit::remove({kScope}));
  }
  if (capture.warmupSteps != fields[kWarmup].integer().value_or(3)) set(kWarmup, capture.warmupSteps);
  return edits;
}

}  // namespace tb::megatron
