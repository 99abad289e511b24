#include "core/targets/transformers/arguments.h"

#include <cmath>

#include <fmt/core.h>

#include "core/document/interpolation.h"
#include "core/document/python_literal.h"
#include "core/document/scalar.h"
#include "core/document/scripts/variables.h"
#include "core/targets/transformers/known_keys.h"

namespace tb::trainer {
namespace {

bool holdsArguments(const std::string& name, const Value& section) {
  if (!section.isMap()) return false;
  const std::string& target = section["_target_"].text();
  if (!target.empty()) return target.ends_with("TrainingArguments") || target.ends_with("SFTConfig");
  return hasAnyKey(section, {"per_device_train_batch_size", "torch_compile", "torch_compile_mode"}) ||
         contains(Words{"training_args", "training_arguments"}, name);
}

bool needsVariable(const Value& value, bool inScript) {
  return contains(value.text(), inScript ? "$" : "${") || value.text() == "???" ||
         std::ranges::any_of(value.items(), [&](const Value& item) { return needsVariable(item, inScript); });
}

/// Puts in the defaults of `${NAME:-value}` and `${oc.env:NAME,value}`. Our own environment is not the job's.
std::string withDefaults(const std::string& text) {
  return expandVariables(text, false, [](std::string_view expression) -> std::optional<std::string> {
    const bool isResolver = expression.starts_with("oc.env:");
    const std::size_t at = isResolver ? expression.find(',') : std::min(expression.find(":-"), expression.find(":="));
    if (at == std::string_view::npos) return std::nullopt;
    std::string value(trimmed(expression.substr(at + (isResolver ? 1 : 2))));
    std::erase_if(value, [](char one) { return one == '"' || one == '\''; });
    return value;
  });
}

}  // namespace

Path sectionOfArguments(const Value& root) {
  for (const auto& [name, section] : root.entries()) {
    if (holdsArguments(name, section)) return {name};
    for (const auto& [innerName, inner] : section.entries()) {
      if (holdsArguments(innerName, inner)) return {name, innerName};
    }
  }
  return {};
}

Arguments::Arguments(const JobView& job, Parser parser) : job_(job), parser_(parser) {
  if (parser == Parser::OmegaConf && !isCommandLine(job.dialect) && contains(job.text, "${"))
    resolved_ = resolveInterpolations(job.root, read_);
  section_ = sectionOfArguments(root());
}

Path Arguments::pathOf(std::string_view key) const {
  Path path = section_;
  path.emplace_back(key);
  if (root().findPath(path) != nullptr) return path;
  if (isCommandLine(job_.dialect) && root().find(replaced(key, '_', '-')) != nullptr) return {replaced(key, '_', '-')};
  if (!isNested() || isTrainingArgument(key)) return path;
  if (root().find(key) != nullptr) return {std::string(key)};
  for (const auto& [name, section] : root().entries()) {
    if (section.find(key) != nullptr) return {name, std::string(key)};
  }
  return path;
}

const Value* Arguments::find(std::string_view key) const {
  const Path path = pathOf(key);
  const Value* found = root().findPath(path);
  return found == nullptr || isShellVariable(path.front(), *found) ? nullptr : found;
}

const char* Arguments::firstOf(std::initializer_list<const char*> keys) const {
  const auto* found = std::ranges::find_if(keys, [&](const char* key) { return has(key) && !find(key)->isNull(); });
  return found != keys.end() ? *found : *std::prev(keys.end());
}

Value Arguments::operator[](std::string_view key) const {
  const Value* found = find(key);
  if (found == nullptr) return {};
  const std::string dotted = join(pathOf(key), ".");
  read_.insert(dotted);
  const bool inScript = isCommandLine(job_.dialect);
  if (!needsVariable(*found, inScript)) return *found;
  const Value defaulted = withDefaults(found->text());
  const bool isKnown = fromVariables_[dotted] = !defaulted.text().empty() && !needsVariable(defaulted, inScript);
  return !isKnown ? Value() : inScript ? defaulted : typeScalar(defaulted.text());
}

bool Arguments::isUnknown(std::string_view key) const {
  return (*this)[key].isNull() && has(key) && !find(key)->isNull();
}

Value Arguments::flag(std::string_view key) const {
  Value value = (*this)[key];
  if (!parsesTexts() || !value.isText()) return value;
  const std::string word = lowered(value.text());
  if (contains(Words{"yes", "true", "t", "y", "1"}, word)) return true;
  return contains(Words{"no", "false", "f", "n", "0"}, word) ? Value(false) : value;
}

bool Arguments::isOn(std::string_view key, bool byDefault) const {
  const Value value = flag(key);
  return value.isNull() ? byDefault && !isUnknown(key) : isTruthy(value);
}

std::optional<double> Arguments::number(std::string_view key) const {
  const Value value = (*this)[key];
  return (value.isText() ? typeScalar(value.text()) : value).number();
}

std::optional<std::int64_t> Arguments::count(std::string_view key, JobReading& reading) const {
  const std::optional<double> given = number(key);
  if (given && *given >= 1 && *given <= INT32_MAX && *given == std::floor(*given))
    return static_cast<std::int64_t>(*given);
  if (const Value value = (*this)[key]; !value.isNull() && value.text() != "None")
    reading.error("wrong_type", pathOf(key),
                  fmt::format("{} must be a whole number above 0, not {}.", key, shown(value)));
  return std::nullopt;
}

Words Arguments::names(std::string_view key) const {
  const Value value = (*this)[key];
  Words names = value.isText() ? split(value.text(), ',') : value.texts();
  for (std::string& name : names) name = std::string(trimmed(name));
  std::erase(names, "");
  return names;
}

bool Arguments::isShellVariable(const std::string& key, const Value& value) const {
  const Span& span = value.source().span;
  return isCommandLine(job_.dialect) && !job_.namesFile && span.begin < job_.text.size() &&
         job_.text.substr(span.begin).starts_with(key + "=");
}

void Arguments::put(ExportPlan& plan, std::string_view key, const Value& value, const Value& assumed) const {
  const Path path = pathOf(key);
  const Value now = has(key) ? flag(key) : assumed;
  if (now == value && !fromVariables_.contains(join(path, "."))) return;
  if (!isCommandLine(job_.dialect)) return plan.set(path, value);
  // A command line has no null.
  plan.edits.push_back(value.isNull() ? Edit::remove(path) : Edit::set(path, spelling(value)));
}

std::vector<Path> Arguments::account(const KeyRules& rules, JobReading& reading) const {
  for (const auto& [key, hasDefault] : fromVariables_) {
    if (hasDefault) {
      reading.leavesOut(key, "It comes from a variable, whose default is assumed.");
    } else if (contains(key, "model_name") || key.ends_with("model_id") || key == "base_model") {
      reading.leavesOut(key, "It comes from a variable that this file does not settle. Name the model yourself.");
    } else {
      reading.standsIn(key, "Its value is unknown: it comes from a variable that this file does not settle.");
    }
  }
  std::set<std::string> read = read_;
  for (const auto& [key, value] : root().entries()) {
    if (isShellVariable(key, value)) read.insert(key);
  }
  return accountForKeys(root(), job_.dialect, rules, read, reading);
}

}  // namespace tb::trainer
