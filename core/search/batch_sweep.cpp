#include "core/search/batch_sweep.h"

#include "core/tuning/failure_findings.h"
#include "core/tuning/turns.h"

namespace tb {
namespace {

constexpr int kRounds = 7;
/// Doubling the batch for less than this is not worth its latency and memory.
constexpr double kSmallestGain = 1.03;

class Sweep {
 public:
  Sweep(const TrialStarter& starter, RunRecord& record, std::size_t index)
      : starter_(starter), record_(record), index_(index), search_(*record.result().search) {}

  /// Gives the reason that it ended. Throws TrialFailure.
  const char* run(double seconds) {
    const Stopwatch clock;
    const CandidateResult& winner = record_[index_];
    BatchPoint last{*record_.result().inputs["batch_size"].integer(), *winner.medianMs, *winner.throughput,
                    winner.peakMemoryBytes};
    search_.sweep = {last};
    const bool shrinking = !isWithinLimits(last);
    if (!shrinking) search_.bestBatchSize = last.batchSize;
    for (double took = 0; !shrinking || last.batchSize > 1;) {
      const double before = clock.seconds();
      if (before + 2 * took >= seconds) return "budget";
      const auto next = measure(shrinking ? last.batchSize / 2 : last.batchSize * 2, last);
      if (!next) return "memory";
      took = clock.seconds() - before;
      search_.sweep.insert(shrinking ? search_.sweep.begin() : search_.sweep.end(), *next);
      const bool gains = next->throughput > last.throughput * kSmallestGain;
      if (isWithinLimits(*next) && (shrinking || gains)) search_.bestBatchSize = next->batchSize;
      record_.save();
      if (isWithinLimits(*next) == shrinking) return "limit";
      if (!shrinking && !gains) return "saturated";
      last = *next;
    }
    return "limit";
  }

 private:
  bool isWithinLimits(const BatchPoint& point) const {
    return record_.result().objective.excess(point.medianMs, point.peakMemoryBytes) == 0;
  }

  Preparation start(Player& player, std::int64_t batchSize) {
    player.trial = starter_.startAt(index_, batchSize);
    Preparation preparation = player.trial->prepare();
    player.passSeconds = preparation.passSeconds;
    return preparation;
  }

  /// Beside the last size where both fit, so that drift is not taken for saturation. Empty if it would not fit alone.
  std::optional<BatchPoint> measure(std::int64_t batchSize, const BatchPoint& last) {
    Player reference;
    const Preparation room = start(reference, last.batchSize);
    // The step's own memory doubles at most. On a CPU, running out would invite the kernel to kill anything.
    const std::int64_t needed =
        room.heldBytes.value_or(0) + (batchSize > last.batchSize ? last.peakMemoryBytes.value_or(0) : 0);
    if (room.freeBytes && *room.freeBytes <= needed) reference.trial.reset();
    if (room.freeBytes && *room.freeBytes + room.heldBytes.value_or(0) <= needed && !room.peakMemoryBytes)
      return std::nullopt;

    Player player;
    const Preparation preparation = start(player, batchSize);
    std::vector<const Player*> group{&player};
    if (reference.trial) group.push_back(&reference);
    std::vector<double> stepsMs;
    for (int round = 0; round < kRounds; ++round) {
      record_.report({"batch " + std::to_string(batchSize), "sweeping", round, kRounds});
      const std::vector<double> turns = playRound(group);
      stepsMs.push_back(reference.trial ? turns[0] / turns[1] * last.medianMs : turns[0]);
    }
    reference.trial.reset();
    const double stepMs = median(stepsMs);
    const auto peak =
        preparation.peakMemoryBytes ? preparation.peakMemoryBytes : player.trial->glance().peakMemoryBytes;
    return BatchPoint{batchSize, stepMs, static_cast<double>(batchSize) * 1000 / stepMs, peak};
  }

  const TrialStarter& starter_;
  RunRecord& record_;
  std::size_t index_;
  SearchRecord& search_;
};

}  // namespace

void sweepBatchSize(const TrialStarter& starter, RunRecord& record, std::size_t index, double seconds) {
  std::string& end = record.result().search->sweepEnd;
  try {
    end = Sweep(starter, record, index).run(seconds);
  } catch (const TrialFailure& failure) {
    end = lackedMemory(failure) ? "memory" : describeFailure(failure).code == "fixed_size" ? "fixed_size" : "failed";
  }
}

}  // namespace tb
