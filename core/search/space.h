#pragma once

#include <string>
#include <vector>

#include "core/results/objective.h"
#include "core/settings/study.h"

namespace tb {

/// One choice along an axis.
struct Move {
  std::string label;          // empty for PyTorch's default
  Value::Map settings;        // by dotted key
  std::string buildsOn = {};  // the label of a move that must have done well for this one to be worth its cost
  Value::Map alongside = {};  // other axes' settings that it cannot do without
  std::string needs = {};     // a trait of the model, as the runner names it

  /// `applied` is the baseline's.
  bool suits(const Value& applied) const { return needs.empty() || contains(applied["traits"].texts(), needs); }
};

/// Settings that are chosen together. The first move is the default.
struct Axis {
  std::string name;
  std::vector<Move> moves;
  double secondChance;  // a move that cost more than the axis's best by this factor is not tried in another company

  /// `settings` with this move in place of the axis's others.
  Settings apply(Settings settings, const Move& move) const;
};

/// The axes that are cheap to try come first, so that compiling is tried on the best of those. Of the lossy
/// settings, it has only those that the study's own candidates have.
std::vector<Axis> searchSpace(const Study& study, const Objective& objective, const Capabilities& capabilities,
                              bool onGpu);

/// "compiled-bf16", from the moves that the settings hold.
std::string labelOf(const Settings& settings, const std::vector<Axis>& space);

}  // namespace tb
