#pragma once

#include <string>
#include <vector>

#include "core/backends/backend.h"
#include "core/results/objective.h"
#include "core/settings/study/study.h"

namespace tb {

/// One dimension of the search space: mutually exclusive moves, such as the precisions. The first is the default.
struct Axis {
  std::string name;
  std::vector<Move> moves;
  double secondChance;  // a move within this factor of the best cost is retried in the last pass

  /// Returns `settings` with this move applied, and the axis's other moves undone.
  Settings apply(Settings settings, const Move& move) const;
};

/// The axes to search. Cheap ones come first, so that compiling is tried on top of their best. Lossy settings are
/// included only if the study's own candidates have them.
std::vector<Axis> searchSpace(const Study& study, const Objective& objective, const Capabilities& capabilities,
                              bool onGpu);

/// Whether the settings make a compiler or an exporter run, which takes far longer than the rest of a screening.
bool takesCompiling(const Settings& settings);

/// A candidate's name, such as "compiled-bf16", from the labels of the moves in its settings.
std::string labelOf(const Settings& settings, const std::vector<Axis>& space);

}  // namespace tb
