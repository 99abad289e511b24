#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/targets/plan.h"
#include "core/targets/reading.h"

namespace tb {

enum class FileFormat { Yaml, Json, Flags, Python };

/// "yaml", "json", "flags" or "python".
std::string_view nameOf(FileFormat format);

/// One of the shapes that a framework's files come in.
struct Layout {
  std::string name;
  std::string label;
  std::vector<FileFormat> formats;  // the first is the default
};

/// What a new file is to be.
struct NewFile {
  std::string layout;
  FileFormat format = FileFormat::Yaml;
  std::string model;  // empty if it is not known
};

/// A kind of job file that settings can be read from, checked in and exported to. Each has a folder here and a row in
/// targets().
struct Target {
  std::string name;
  std::string label;
  std::vector<Layout> layouts;
  Words releases = {};  // those whose rules differ, oldest first; empty if the rules know of none
  bool (*recognises)(const Value& root, Dialect dialect) = nullptr;
  Reading (*read)(const JobView& job) = nullptr;
  /// Each plans the edits for a group of settings, which stand or fall together.
  std::vector<void (*)(Plan&)> planners = {};
  /// Why a setting that no planner speaks of cannot be exported.
  std::string limits = {};
  /// What a new file holds before any setting is written, where that is not nothing.
  Value (*skeleton)(const NewFile& file) = nullptr;
  /// How a job uses the file.
  std::string (*usage)(std::string_view fileName, std::string_view layout, bool training) = nullptr;

  /// Throws Error, naming those that exist. An empty name gives the first that has the format.
  const Layout& findLayout(std::string_view wanted, std::optional<FileFormat> format) const;
  /// From "0.17" or "v0.17.1"; an empty text gives the default rules. Throws Error.
  Release findRelease(std::string_view version) const;
};

/// Our own comes first.
const std::vector<Target>& targets();
/// Throws Error, naming those that exist.
const Target& findTarget(std::string_view name);

}  // namespace tb
