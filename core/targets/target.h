#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/targets/export_plan.h"
#include "core/targets/reading.h"

namespace tb {

enum class FileFormat { Yaml, Json, Flags, Python };

/// "yaml", "json", "flags" or "python".
std::string_view nameOf(FileFormat format);

/// One of the structures that a framework's config comes in, such as Megatron's flags or MODEL_ARGS.
struct Layout {
  std::string name;
  std::string label;
  std::vector<FileFormat> formats;  // the first is the default
};

/// The layout, format and model of a file to be exported.
struct NewFile {
  std::string layout;
  FileFormat format = FileFormat::Yaml;
  std::string model;  // empty if it is not known
};

namespace sharding {
struct Plan;
}

/// How a target takes a sharding plan.
struct ShardingSupport {
  std::string label;
  int position = 0;         // among the choices that are offered
  std::string layout = {};  // of the file; empty for the first
  bool needsModel = false;  // the file names the model
  bool needsDtype = false;  // the framework's default dtype is not PyTorch's, so the planned one is written
  /// Writes the mesh alone, for a framework that splits weights in its own way. Null if it takes the rules too.
  void (*planSizes)(ExportPlan&) = nullptr;
  /// Generates the whole text, for a target that is code.
  std::string (*script)(const sharding::Plan&, const Settings&, const std::string& model) = nullptr;
};

struct Target;
const Target& ownTarget();

/// A kind of job file that settings can be read from, checked in and exported to. Each has a folder here and a row in
/// targets().
struct Target {
  std::string name;
  std::string label;
  std::vector<Layout> layouts;
  Words releases = {};  // versions whose rules differ, oldest first; empty if the rules never vary
  bool (*recognises)(const Value& root, Dialect dialect) = nullptr;
  /// Whether the keys are those of no other framework. Detection tries this for every target before `recognises`.
  bool (*claims)(const Value& root, Dialect dialect) = nullptr;
  JobReading (*read)(const JobView& job) = nullptr;
  /// Each planner writes one group of settings. If its edits make the job invalid, the whole group is unsupported.
  std::vector<void (*)(ExportPlan&)> planners = {};
  /// The reason shown for a setting that no planner handles.
  std::string limits = {};
  /// The contents of a new file before any setting is written. Null for an empty mapping.
  Value (*skeleton)(const NewFile& file) = nullptr;
  /// Sample code or a command that shows how a job loads the file.
  std::string (*usage)(std::string_view fileName, std::string_view layout, bool training) = nullptr;
  bool holdsAllocatorSteady = false;  // its jobs get the malloc thresholds that CPU measurements use
  bool isCode = false;                // its files are generated whole, and never edited
  bool hasDeviceMesh = false;         // its mesh can be validated only against a device count
  std::string baselineName = "job";   // name of the candidate with the job's own settings
  Words launchers = {};               // commands that take a config file and overrides of its keys
  bool takesAccelerateFile = false;   // its jobs can be launched with one
  std::optional<ShardingSupport> sharding = {};

  /// Whether these are tunebench's own settings and studies.
  bool isOurs() const { return this == &ownTarget(); }

  /// Finds a layout by name and format; an empty name matches any. Throws Error, listing those that exist.
  const Layout& findLayout(std::string_view wanted, std::optional<FileFormat> format) const;
  /// Parses a version such as "0.17" or "v0.17.1"; an empty one selects the default rules. Throws Error.
  Release findRelease(std::string_view version) const;
};

const std::vector<Target>& targets();
/// Finds a target by name. Throws Error, listing those that exist.
const Target& findTarget(std::string_view name);

}  // namespace tb
