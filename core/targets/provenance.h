#pragma once

#include <string>

#include "core/results/result.h"

namespace tb {

/// Where exported settings come from, for the comment at the top of the file.
struct Provenance {
  Words lines;
  std::string caution;  // why the user should think twice; empty if there is no reason
  bool measured = false;

  /// With the caution.
  Words allLines() const;
};

/// `result` may be null. Its figures are cited only if it measured these very settings. `target` is where they go.
Provenance provenanceOf(const std::string& name, const Settings& settings, const RunResult* result,
                        const std::string& target = {});

}  // namespace tb
