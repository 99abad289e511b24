#pragma once

#include <string>
#include <string_view>

#include "core/targets/target.h"

namespace tb {

/// A job file, read by its framework's rules.
struct JobFile {
  const Target* target = nullptr;
  Dialect dialect = Dialect::Lenient;
  bool json = false;
  bool parses = true;
  Value root;  // as the job sees it: a launch script's includes the file that it names
  JobReading reading;
  std::string otherFramework = {};  // the framework that the file belongs to, if that has no target
};

/// Parses and validates a job file, running nothing. If `target` is null, detects it. Throws Error for bad overrides.
JobFile readJob(std::string_view text, const Target* target, const JobContext& context);

/// Throws Error, which names the file and the line, if the framework would refuse it.
void requireValid(const JobFile& file, std::string_view name);

/// The target that readJob() would detect. Throws Error for the file of a framework that has none.
const Target& detectTarget(std::string_view text);

/// Reads an Accelerate file for JobContext::accelerate. Throws Error if it is not one, or is invalid.
Value readAccelerateFile(const fs::path& path, const Capabilities& capabilities);

/// Applies the safe fixes, which only correct spelling, until none is left. Adds their titles to `applied`.
std::string applySafeFixes(std::string text, const Target& target, const JobContext& context, Words& applied);

}  // namespace tb
