#pragma once

#include <string>
#include <vector>

#include "core/settings/field_values.h"

namespace tb {

/// One choice along an axis.
struct Move {
  std::string label;          // empty for PyTorch's default
  Value::Map settings;        // by dotted key
  std::string buildsOn = {};  // the label of a move that must have done well for this one to be worth its cost
};

/// Settings that are chosen together. The first move is the default.
struct Axis {
  std::string name;
  std::vector<Move> moves;
  double secondChance;  // a move that cost more than the axis's best by this factor is not tried in another company

  /// `settings` with this move in place of the axis's others.
  Settings apply(Settings settings, const Move& move) const;
};

/// The axes that are cheap to try come first, so that compiling is tried on the best of those.
std::vector<Axis> searchSpace(bool onGpu, bool training);

/// "compiled-bf16", from the moves that the settings hold.
std::string labelOf(const Settings& settings, const std::vector<Axis>& space);

}  // namespace tb
