#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.h"
#include "core/document/diagnostic.h"
#include "core/settings/capabilities.h"
#include "core/settings/field_values.h"

namespace tb {

struct Validation {
  std::string kind;  // "study" or "settings"
  Diagnostics diagnostics;
  Value normalized;  // null where there are errors
};

/// A kind of job file that settings can be checked in and exported to. Each has a folder here and a row in targets().
struct Target {
  std::string name;
  std::string label;
  /// Paths in the text are relative to the folder.
  Validation (*validate)(std::string_view text, const fs::path& folder, const Capabilities& capabilities);
  Value (*write)(const Settings& settings);
  /// The lines that make a job use the file.
  std::string (*usage)(std::string_view fileName, bool training);
};

const std::vector<Target>& targets();
/// Throws Error, naming those that exist.
const Target& findTarget(std::string_view name);

}  // namespace tb
