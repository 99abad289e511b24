#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.h"
#include "core/settings/study.h"

namespace tb {

/// A framework's release. Without one, a target follows its default rules, which are never "before" anything.
struct Release {
  int number = 0;  // 17 for 0.17 and 2014 for 2.14

  bool before(int other) const { return number != 0 && number < other; }
  bool from(int other) const { return number >= other; }
};

/// What a job file is read under.
struct JobContext {
  const Capabilities& capabilities;
  fs::path folder = {};  // that its paths are relative to
  Outlook outlook = {};
  Release release = {};
  Words overrides = {};   // the command line that the job is started with
  bool fragment = false;  // a new file, to be merged into a job of which nothing is known
};

/// A parsed job file, as a target sees it.
struct JobView {
  const Value& root;
  std::string_view text;
  Dialect dialect;
  bool json;
  const JobContext& context;
};

/// What a target makes of a job file.
struct Reading {
  std::string kind;         // "recipe", "flags"
  Diagnostics diagnostics;  // the first error is the one that the framework would report
  Value normalized;         // null where there are errors
  bool takesOverrides = false;

  Settings settings;                   // what the job runs with, in our own terms
  std::map<std::string, Path> places;  // where the file gives a setting, by our key for it
  std::string model;
  Conditions conditions;
  bool computesAsLoaded = true;         // false if the framework casts the model in ways that no setting shows
  std::vector<Candidate> alternatives;  // what is worth measuring against it, and can be exported to it

  void error(std::string code, Path path, std::string message, std::optional<Fix> fix = {});
  void warn(std::string code, Path path, std::string message, std::optional<Fix> fix = {});
  /// Takes a value in any spelling that our own files take; one that does not fit is left out.
  void adopt(std::string_view key, const Value& value, Path place = {});
  /// The job's settings with some changes, unless that is no change.
  void suggest(std::string name, const Value::Map& changes);
};

/// Null if absent. The path is dotted.
const Value& valueAt(const Value& root, std::string_view path);
inline Path pathOf(std::string_view dotted) {
  return split(dotted, '.');
}
bool hasAnyKey(const Value& mapping, const Words& keys);
/// Short enough for a message.
std::string shown(const Value& value);

/// For a key that is not one of `known`: " Did you mean …?" and the fix to go with it, or else the fix that removes it.
std::pair<std::string, Fix> guessKey(const Value& mapping, const Path& path, const Words& known);

/// Warns where Python will take for true what reads as false, such as the text "no".
void doubtTruth(Reading& reading, const Value& value, const Path& path);

}  // namespace tb
