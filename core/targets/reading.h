#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.h"
#include "core/settings/sections/unmodelled.h"
#include "core/settings/study/study.h"

namespace tb {

/// A framework's version. 0 means unspecified: the default rules apply, and before() and from() are false.
struct Release {
  int number = 0;  // 17 for 0.17 and 2014 for 2.14

  bool before(int other) const { return number != 0 && number < other; }
  bool from(int other) const { return number >= other; }
};

/// What reading a job file depends on besides its text: the machine, the framework's version and the overrides.
struct JobContext {
  const Capabilities& capabilities;
  fs::path folder = {};  // base of the file's relative paths
  Assumptions assumptions = {};
  Release release = {};
  Words overrides = {};       // the command line that the job is started with
  bool fragment = false;      // a new file, to be merged into a job of which nothing is known
  std::string fileName = {};  // as the user gave it, for showing the job's command
  Value accelerate = {};      // the Accelerate file that the job is launched with; null if none is given

  /// The GPU that the job is checked for: the one that the user chose, or else this machine's first.
  std::optional<Gpu> gpu() const;
  /// Whether the job will run on a CPU. It is assumed to use a GPU, unless this machine has none.
  bool onCpu() const { return capabilities.probed && !gpu(); }
};

/// A parsed job file, as a target sees it.
struct JobView {
  const Value& root;
  std::string_view text;
  Dialect dialect;
  bool json;
  const JobContext& context;
  bool namesFile = false;  // it is a script, and `root` includes the YAML file that it names

  /// The file's name for a command line; FILE if it is not known.
  std::string fileForShell() const;
};

/// The result of reading a job file: its diagnostics, and its settings and workload in tunebench's terms.
struct JobReading {
  std::string kind;         // "recipe", "flags"
  Diagnostics diagnostics;  // the first error is the one that the framework would report
  Value normalized;         // the values as the framework resolves them; null if there are errors
  bool takesOverrides = false;

  Settings settings;                   // what the job runs with, in our own terms
  std::map<std::string, Path> places;  // each setting's path in the file, by tunebench's key
  std::string model;
  std::string task;    // "training" or "inference", where the file or its framework says
  std::string device;  // "cpu" or "cuda", likewise
  Conditions conditions;
  bool computesAsLoaded = true;         // false if the framework casts the model in ways that no setting shows
  std::vector<Candidate> alternatives;  // candidates worth measuring against the job, and exportable to it
  Unmodelled unmodelled;
  std::string command;     // how the job is started; empty if that is not known
  std::string cannotEdit;  // why edits of this file would not reach the job; empty if they would

  void error(std::string code, Path path, std::string message, std::optional<Fix> fix = {});
  void warn(std::string code, Path path, std::string message, std::optional<Fix> fix = {});
  /// Sets a setting or study field from any spelling that tunebench's files accept. Ignores an invalid value.
  void adopt(std::string_view key, const Value& value, Path place = {});
  /// Lists a key that is not measured, or a value that is assumed, although a step computes the same.
  void leavesOut(std::string key, std::string why);
  /// Lists a key without which the measured step is only a stand-in for the job's.
  void standsIn(std::string key, std::string why);
  /// Lists the batch size and the sequence length as assumed, unless the file gave them.
  void listAssumedSizes();
  /// Adds an alternative: the job's settings with `changes`, unless they change nothing.
  void suggest(std::string name, const Value::Map& changes);
};

/// The value at a dotted path; null if absent.
const Value& valueAt(const Value& root, std::string_view path);
inline Path pathOf(std::string_view dotted) {
  return split(dotted, '.');
}
bool hasAnyKey(const Value& mapping, const Words& keys);
/// The value as one line of YAML, shortened for a message.
std::string shown(const Value& value);

/// For an unknown key: a " Did you mean …?" hint and a fix that renames it, or else a fix that removes it.
std::pair<std::string, Fix> guessKey(const Value& mapping, const Path& path, const Words& known);

/// Warns of a string that looks false but is truthy in Python, such as "no".
void warnAboutTruth(JobReading& reading, const Value& value, const Path& path);

}  // namespace tb
