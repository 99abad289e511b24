#pragma once

#include <string>

#include "core/results/result.h"

namespace tb {

/// Where exported settings come from, for the comment at the top of the file.
struct Provenance {
  Words lines;
  std::string caution;  // a warning about using these settings; empty if there is none
  bool measured = false;

  /// `lines`, followed by the caution.
  Words allLines() const;
};

/// Describes a candidate for export to `target`. Cites `result`, which may be null, only if it measured these settings.
Provenance provenanceOf(const std::string& name, const Settings& settings, const RunResult* result,
                        const std::string& target = {});

}  // namespace tb
