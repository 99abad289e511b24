#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/measure/schedule/device_scheduler.h"
#include "core/search/leaderboard.h"

namespace tb {

struct OutOfTime : std::exception {};

/// Chooses which settings a search tries next, by coordinate descent over the axes or exhaustively.
class Exploration {
 public:
  /// `screenFrom` measures the candidates from an index on, and throws OutOfTime. `repair` gives settings that
  /// leave some modules out of a failed candidate's, if it finds any.
  Exploration(Leaderboard& board, RunRecord& record, const std::vector<Axis>& space, DeviceScheduler& scheduler,
              std::function<void(std::size_t)> screenFrom, std::function<std::optional<Settings>(std::size_t)> repair)
      : board_(board),
        record_(record),
        result_(record.result()),
        space_(space),
        scheduler_(scheduler),
        screenFrom_(std::move(screenFrom)),
        repair_(std::move(repair)) {}

  /// Screens the seeds and the search space. Settings that need no compiling come first, to suit a short budget.
  /// Of those, and then of the others, the axes go in the `order` given.
  void explore(const std::vector<Candidate>& seeds, std::vector<const Axis*> order, bool exhaustive);
  /// Screens the settings if they are new, and returns their index. Empty if they cannot run. Throws OutOfTime.
  std::optional<std::size_t> screened(const Settings& settings, std::string name);
  /// Screens the settings if they are new, then any remedy that their findings suggest, or else their repair. Returns
  /// the lowest cost. Throws OutOfTime.
  double consider(const Settings& settings, const std::string& name = {}, int remedies = 0);

 private:
  enum class Pass { Cheap, Compiling, Again };

  bool addsCompilation(const Settings& settings);
  /// Whether the move is tried in this pass. Pass::Again retries near misses on top of the best settings so far.
  bool isDue(const Axis& axis, const Move& move, Pass pass);
  /// One pass of coordinate descent: tries each axis's moves on top of the best candidate so far.
  void descend(Pass pass);
  /// For a script with several models: tries the moves on each alone, the dearest first.
  void descendByModel();
  /// If the candidate that would be best is over a limit, tries each other move on it: one may bring it within.
  void bringWithinLimits();
  /// Whether the move can compile in parallel with `others`: a core is free, and it does not depend on their results.
  bool mayJoin(const Move& move, const std::vector<const Move*>& others);
  /// Whether what is known of the model shows that the move would have no effect.
  bool hasNoEffect(const Axis& axis, const Move& move);
  /// Whether to skip the settings: other runtimes choose their own attention kernel, and per-layer compilation saves
  /// only compile time if the model compiles into one graph.
  bool isUnpromising(const Settings& settings) const;
  void tryAll(const Settings& settings, std::size_t axis);
  void screenTogether(const std::vector<Settings>& batch);

  Leaderboard& board_;
  RunRecord& record_;
  RunResult& result_;
  const std::vector<Axis>& space_;
  std::vector<const Axis*> order_;
  DeviceScheduler& scheduler_;
  std::function<void(std::size_t)> screenFrom_;
  std::function<std::optional<Settings>(std::size_t)> repair_;
  std::set<std::size_t> repaired_;
  std::map<const Move*, double> behind_;  // each move's cost relative to the best after its axis
};

}  // namespace tb
