#pragma once

#include <optional>
#include <string_view>

#include "core/targets/other_frameworks.h"
#include "core/targets/target.h"

namespace tb {

inline constexpr const char* kOtherFrameworkCode = "other_framework";

/// A job file's text, parsed in the dialect of its target.
struct ParsedJob {
  const Target* target;
  Dialect dialect;
  Document document;
  std::optional<OtherFramework> other = {};  // if so, the document has only an error
};

/// Parses a job file. If `target` is null, detects it; a file that none recognises is taken for ours.
ParsedJob parseJob(std::string_view text, const Target* target);

}  // namespace tb
