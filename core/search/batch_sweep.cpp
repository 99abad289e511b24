#include "core/search/batch_sweep.h"

#include <array>

#include "core/tuning/failure_findings.h"
#include "core/tuning/lineup.h"

namespace tb {
namespace {

constexpr int kRounds = 7;
/// Doubling the batch for less than this is not worth its latency and memory.
constexpr double kSmallestGain = 1.03;

struct Point : BatchPoint {
  std::optional<double> latencyMs;
  std::optional<std::int64_t> heldBytes;  // of a GPU
};

class Sweep {
 public:
  Sweep(const TrialStarter& starter, const Room& room, RunRecord& record, std::size_t index)
      : starter_(starter), room_(room), record_(record), index_(index), search_(*record.result().search) {}

  /// Gives the reason that it ended. Throws TrialFailure.
  const char* run(double seconds) {
    const Stopwatch clock;
    const CandidateResult& winner = record_[index_];
    Point last{{*record_.result().inputs["batch_size"].integer(), *winner.medianMs, *winner.throughput,
                winner.peakMemoryBytes},
               winner.latencyMs,
               winner.heldMemoryBytes};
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
  enum : Lineup::Seat { kLast, kNext };

  bool isWithinLimits(const Point& point) const {
    return record_.result().objective.excess(point.latencyMs.value_or(point.medianMs),
                                             point.heldBytes ? point.heldBytes : point.peakMemoryBytes) == 0;
  }

  Preparation start(Lineup& lineup, Lineup::Seat seat, std::int64_t batchSize, const Footprint& expected) {
    lineup.start({seat, expected, [&] { return starter_.startAt(index_, batchSize); }});
    return lineup.warmUp(seat);
  }

  /// Beside the last size where both fit, so that drift is not taken for saturation. Empty if it would not fit alone.
  std::optional<Point> measure(std::int64_t batchSize, const Point& last) {
    Lineup lineup(room_);
    Footprint needed = start(lineup, kLast, last.batchSize, {}).footprint;
    // The step's own memory doubles at most. On a CPU, running out would invite the kernel to kill anything.
    needed.deviceBytes += batchSize > last.batchSize ? last.peakMemoryBytes.value_or(0) : 0;
    if (!last.heldBytes && !lineup.holdsAtOnce({needed})) return std::nullopt;
    try {
      if (lineup.hasRoomFor(needed)) return time(lineup, batchSize, needed, last);
    } catch (const TrialFailure& failure) {
      if (!mayComeFromSharing(failure)) throw;
    } catch (const Crowded&) {  // NOLINT(bugprone-empty-catch): it is timed alone
    }
    lineup.keepOnly({});
    return time(lineup, batchSize, needed, last);
  }

  Point time(Lineup& lineup, std::int64_t batchSize, const Footprint& needed, const Point& last) {
    const Preparation preparation = start(lineup, kNext, batchSize, needed);
    std::vector<double> stepsMs;
    for (int round = 0; round < kRounds; ++round) {
      record_.report({"batch " + std::to_string(batchSize), "sweeping", round, kRounds});
      std::array<double, 2> turns{last.medianMs, 0};
      for (const Lineup::Seat seat : shuffled(lineup.seats())) turns.at(seat) = median(lineup.takeTurn(seat));
      stepsMs.push_back(turns[kNext] / turns[kLast] * last.medianMs);
    }
    lineup.end(kLast);
    const double stepMs = median(stepsMs);
    const auto latencyMs = lineup.latencyMs(kNext);
    const auto peak =
        preparation.peakMemoryBytes ? preparation.peakMemoryBytes : lineup.use(kNext).glance().peakMemoryBytes;
    return {{batchSize, stepMs, static_cast<double>(batchSize) * 1000 / stepMs, peak},
            latencyMs,
            last.heldBytes ? std::optional(preparation.footprint.deviceBytes) : std::nullopt};
  }

  const TrialStarter& starter_;
  Room room_;
  RunRecord& record_;
  std::size_t index_;
  SearchRecord& search_;
};

}  // namespace

void sweepBatchSize(const TrialStarter& starter, const Room& room, RunRecord& record, std::size_t index,
                    double seconds) {
  std::string& end = record.result().search->sweepEnd;
  try {
    end = Sweep(starter, room, record, index).run(seconds);
  } catch (const TrialFailure& failure) {
    end = lackedMemory(failure) ? "memory" : describeFailure(failure).code == "fixed_size" ? "fixed_size" : "failed";
  }
}

}  // namespace tb
