#include "core/search/exploration.h"

#include <cmath>

#include "core/measure/findings/leaving_out.h"
#include "core/measure/findings/remedies.h"
#include "core/model/module_tree.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

/// A move that builds on another is tried only if that one's cost is within this factor of the best.
constexpr double kBuildingMargin = 1.3;
constexpr int kMaxRemediesInARow = 2;
/// A script's loader is tuned only while this share of its step goes to waiting for data.
constexpr double kWaitsForData = 0.05;
/// A model with less of the step than this cannot gain enough to be told from noise.
constexpr double kWorthItsOwn = 0.05;

/// What an entry must spell out so that its modules take this move, and none of the axis's others that `outer` has.
/// Empty if the move is not one that modules can differ in.
Value::Map asEntry(const Axis& axis, const Move& move, const Settings& outer) {
  const Settings wanted = axis.apply(outer, move);
  Value::Map changes;
  for (const Field& field : settingsFields()) {
    if (!wanted.differsAt(field.key, outer)) continue;
    if (field.scope != FieldScope::Module) return {};
    changes.emplace_back(field.key, wanted.valueAt(field.key));
  }
  return changes;
}

}  // namespace

void Exploration::explore(const std::vector<Candidate>& seeds, std::vector<const Axis*> order, bool exhaustive) {
  order_ = std::move(order);
  try {
    for (const bool compiling : {false, true}) {
      for (const Candidate& seed : seeds) {
        if (addsCompilation(seed.settings) == compiling) consider(seed.settings, seed.name);
      }
      if (exhaustive) continue;
      if (compiling) descendByModel();  // before all are compiled at once, which the budget may not allow
      descend(compiling ? Pass::Compiling : Pass::Cheap);
    }
    if (exhaustive) {
      tryAll(Settings(record_[kBaseline].settings), 0);  // a copy, as candidates move when one is added
    } else {
      descend(Pass::Again);
    }
    if (!exhaustive) bringWithinLimits();
    result_.search->finished = true;
  } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the best so far go to the final
  }
}

std::optional<std::size_t> Exploration::screened(const Settings& settings, std::string name) {
  const std::size_t earlier = result_.candidates.size();
  const auto index = board_.enter(settings, std::move(name));
  screenFrom_(earlier);
  return index;
}

bool Exploration::addsCompilation(const Settings& settings) {
  return takesCompiling(settings) && !takesCompiling(record_[kBaseline].settings);
}

bool Exploration::isDue(const Axis& axis, const Move& move, Pass pass) {
  if (pass == Pass::Again) return behind_[&move] <= axis.secondChance;
  return takesCompiling(axis.apply({}, move)) == (pass == Pass::Compiling);
}

void Exploration::descend(Pass pass) {
  for (const Axis* due : order_) {
    const Axis& axis = *due;
    const Settings start = record_[board_.best()].settings;
    std::map<std::string, double> costs;
    for (auto next = axis.moves.begin(); next != axis.moves.end();) {
      std::vector<const Move*> moves;
      std::vector<Settings> batch;
      for (; next != axis.moves.end() && mayJoin(*next, moves); ++next) {
        const Move& move = *next;
        const auto base = costs.find(move.buildsOn);
        const bool founded =
            move.buildsOn.empty() ||
            (base != costs.end() && base->second <= board_.standing(board_.best()).second * kBuildingMargin);
        Settings settings = axis.apply(start, move);
        if (!isDue(axis, move, pass) || !founded || hasNoEffect(axis, move) || isUnpromising(settings)) continue;
        moves.push_back(&move);
        batch.push_back(std::move(settings));
      }
      screenTogether(batch);
      for (std::size_t at = 0; at < batch.size(); ++at) costs[moves[at]->label] = consider(batch[at]);
    }
    for (const Move& move : axis.moves) {
      if (pass == Pass::Again || !isDue(axis, move, pass)) continue;
      const auto cost = costs.find(move.label);
      behind_[&move] = cost != costs.end() ? cost->second / board_.standing(board_.best()).second : HUGE_VAL;
    }
  }
}

void Exploration::descendByModel() {
  Value::Map shares = record_[kBaseline].modelShares.entries();
  if (shares.size() < 2) return;
  std::ranges::stable_sort(shares, std::greater(), [](const auto& one) { return one.second.number(); });
  for (const auto& [model, share] : shares) {
    if (share.number() < kWorthItsOwn) break;
    for (const Axis& axis : space_) {
      if (!contains(Words{"precision", "memory format", "execution", "quantization"}, axis.name)) continue;
      const Settings start = record_[board_.best()].settings;
      for (const Move& move : axis.moves) {
        // Refinements, such as autotuning, are left to the passes over all models.
        if (!move.buildsOn.empty() || move.label == "compiled-layers" || hasNoEffect(axis, move)) continue;
        const Value::Map changes = asEntry(axis, move, start);
        if (!changes.empty()) consider(withEntry(start, literalPattern(model), changes));
      }
    }
  }
}

void Exploration::bringWithinLimits() {
  std::size_t cheapest = board_.best();
  for (std::size_t index = 0; index < result_.candidates.size(); ++index) {
    if (board_.standing(index).second < board_.standing(cheapest).second) cheapest = index;
  }
  if (board_.standing(cheapest).first == 0) return;
  const Settings start = record_[cheapest].settings;
  for (const Axis& axis : space_) {
    for (const Move& move : axis.moves) {
      if (axis.name != "execution" && !hasNoEffect(axis, move)) consider(axis.apply(start, move));
    }
  }
}

bool Exploration::mayJoin(const Move& move, const std::vector<const Move*>& others) {
  const auto decides = [&](const Move* other) {
    return !other->label.empty() && other->label == (move.label == "compiled-layers" ? "compiled" : move.buildsOn);
  };
  return std::ssize(others) < scheduler_.room().jobs && std::ranges::none_of(others, decides);
}

bool Exploration::hasNoEffect(const Axis& axis, const Move& move) {
  if (!move.suits(record_[kBaseline].applied)) return true;
  const CandidateResult& best = record_[board_.best()];
  if (!move.label.empty() && (axis.name == "data" || axis.name == "prefetching")) {
    const bool hasWorkers =
        best.settings.get(keys::data::workers) > 0 || !result_.script["settings"]["data"]["workers"].isNull();
    return best.partShares["data"].number() < kWaitsForData || (axis.name == "prefetching" && !hasWorkers);
  }
  if (axis.name == "prefill") return !move.label.empty() && !best.settings.compiles();
  if (axis.name != "attention" || move.label.empty()) return false;
  const auto& ran = record_[board_.best()].ran.attention;
  const bool chosenAnyway =
      ran == Words{move.label} && !record_[board_.best()].settings.isChanged(keys::attention::backends);
  return chosenAnyway || (record_[kBaseline].ran.attention == Words() && !record_[kBaseline].settings.compiles());
}

bool Exploration::isUnpromising(const Settings& settings) const {
  if (settings.isChanged(keys::runtime) && settings.isChanged(keys::attention::backends)) return true;
  if (!settings.isChanged(keys::compile::scope) || result_.objective.goal == Goal::TotalTime) return false;
  Settings whole = settings;
  whole.set(keys::compile::scope, Settings()[keys::compile::scope]);
  return std::ranges::any_of(result_.candidates, [&](const CandidateResult& one) {
    return one.settings == whole && one.status == Status::Ok && one.graphs == 1 && !one.fellBack();
  });
}

void Exploration::tryAll(const Settings& settings, std::size_t axis) {
  if (axis == space_.size()) {
    consider(settings);
    return;
  }
  for (const Move& move : space_[axis].moves) {
    if (!hasNoEffect(space_[axis], move)) tryAll(space_[axis].apply(settings, move), axis + 1);
  }
}

double Exploration::consider(const Settings& settings, const std::string& name, int remedies) {
  const auto index = screened(settings, name);
  if (!index) return HUGE_VAL;
  board_.takeIfBest(*index);
  const double cost = board_.standing(*index).second;
  if (remedies == kMaxRemediesInARow) return cost;

  if (mayBeRepaired(record_[*index], record_[kBaseline].settings)) {
    const auto repaired = repaired_.insert(*index).second ? repair_(*index) : std::nullopt;
    return repaired ? std::min(cost, consider(*repaired, {}, remedies + 1)) : cost;
  }
  Settings remedied = record_[*index].settings;
  for (const Finding& finding : record_[*index].findings) remedied = mended(remedied, finding);
  if (remedied == record_[*index].settings) return cost;
  return std::min(cost, consider(remedied, labelOf(remedied, space_) + "-mended", remedies + 1));
}

void Exploration::screenTogether(const std::vector<Settings>& batch) {
  const std::size_t earlier = result_.candidates.size();
  for (const Settings& settings : batch) board_.enter(settings, {});
  screenFrom_(earlier);
  for (std::size_t index = earlier; index < result_.candidates.size(); ++index) board_.takeIfBest(index);
}

}  // namespace tb
