#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/targets/export_plan.h"
#include "core/targets/key_rules.h"

namespace tb::trainer {

/// The path of the section that holds TrainingArguments; empty if they are at the top.
Path sectionOfArguments(const Value& root);

/// What a job does with its file's values.
enum class Parser {
  Plain,      // takes them as they are
  OmegaConf,  // may follow references to other keys
  Argparse    // parses texts as it does on a command line
};

/// The arguments of a job that is built on the Trainer, however its file spells them: as flags, through shell variables
/// or OmegaConf's references, or nested in a section. It remembers which were read, so that the rest can be listed.
class Arguments {
 public:
  Arguments(const JobView& job, Parser parser);

  const JobView& job() const { return job_; }
  /// The whole file, with its references resolved.
  const Value& root() const { return resolved_ ? *resolved_ : job_.root; }
  bool isNested() const { return !section_.empty(); }
  bool hasReferences() const { return resolved_.has_value(); }
  /// Whether a text such as "false" reaches the job as a boolean.
  bool parsesTexts() const { return parser_ == Parser::Argparse || isCommandLine(job_.dialect); }

  /// Where an argument is, or would be written. The Trainer's own count only in their section; a script's anywhere.
  Path pathOf(std::string_view key) const;
  bool has(std::string_view key) const { return find(key) != nullptr; }
  /// The first of these keys that has a value, or else the last.
  const char* firstOf(std::initializer_list<const char*> keys) const;
  /// An argument's value; null if it is absent or cannot be resolved.
  Value operator[](std::string_view key) const;
  bool isUnknown(std::string_view key) const;
  /// A boolean as the job receives it.
  Value flag(std::string_view key) const;
  bool isOn(std::string_view key, bool byDefault = false) const;
  std::optional<double> number(std::string_view key) const;
  /// A whole number above 0. Any other value is reported as an error.
  std::optional<std::int64_t> count(std::string_view key, JobReading& reading) const;
  /// A list of names, or a text that separates them with commas.
  Words names(std::string_view key) const;

  /// Whether a top-level entry of a script is a shell variable, which no argument parser sees.
  bool isShellVariable(const std::string& key, const Value& value) const;
  /// Writes an argument, unless the job is sure to have that value. An absent one has `assumed`.
  void put(ExportPlan& plan, std::string_view key, const Value& value, const Value& assumed) const;
  /// Lists unresolved values, and applies the rules to every key that was not read. Returns those that no rule knows.
  std::vector<Path> account(const KeyRules& rules, JobReading& reading) const;

 private:
  const Value* find(std::string_view key) const;

  const JobView& job_;
  Parser parser_;
  std::optional<Value> resolved_;
  Path section_;
  mutable std::set<std::string> read_;
  mutable std::map<std::string, bool> fromVariables_;  // by path: whether the variable has a default
};

}  // namespace tb::trainer
