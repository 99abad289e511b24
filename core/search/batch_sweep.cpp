#include "core/search/batch_sweep.h"

#include <array>

#include "core/measure/findings/failure_findings.h"
#include "core/measure/schedule/device_scheduler.h"

namespace tb {
namespace {

constexpr int kRounds = 7;
/// The least throughput gain for which doubling the batch is worth its latency and memory.
constexpr double kSmallestGain = 1.03;

struct Point : BatchPoint {
  std::optional<double> latencyMs;
  std::optional<std::int64_t> heldBytes;  // device memory held; only on a GPU
};

class Sweep {
 public:
  Sweep(const TrialStarter& starter, const Capacity& room, RunRecord& record, std::size_t index)
      : starter_(starter), room_(room), record_(record), index_(index), search_(*record.result().search) {}

  /// Runs the sweep, and returns why it ended. Throws TrialFailure.
  const char* run(double seconds) {
    const Stopwatch clock;
    const CandidateResult& winner = record_[index_];
    Point last{
        {*record_.result().inputs["batch_size"].integer(), *winner.medianMs, *winner.throughput, winner.peakMemoryBytes,
         winner.firstToken.ms, winner.token.ms, winner.token.ms ? winner.tokensPerSecond : std::nullopt},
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
  enum : DeviceScheduler::TrialId { kLast, kNext };

  bool isWithinLimits(const Point& point) const {
    return record_.result().objective.excess({point.latencyMs.value_or(point.medianMs),
                                              point.heldBytes ? point.heldBytes : point.peakMemoryBytes,
                                              point.firstTokenMs, point.tokenMs}) == 0;
  }

  Preparation start(DeviceScheduler& scheduler, DeviceScheduler::TrialId seat, std::int64_t batchSize,
                    const Footprint& expected) {
    scheduler.start({seat, expected, [&] { return starter_.startAt(index_, batchSize); }});
    return scheduler.warmUp(seat);
  }

  /// Times a batch size, interleaved with the last one if both fit, so that drift cancels. Empty if it will not fit.
  std::optional<Point> measure(std::int64_t batchSize, const Point& last) {
    DeviceScheduler scheduler(room_);
    Footprint needed = start(scheduler, kLast, last.batchSize, {}).footprint;
    // The step's own memory at most doubles. On a CPU, running out could make the OOM killer end any process.
    needed.deviceBytes += batchSize > last.batchSize ? last.peakMemoryBytes.value_or(0) : 0;
    if (!last.heldBytes && !scheduler.holdsAtOnce({needed})) return std::nullopt;
    try {
      if (scheduler.hasRoomFor(needed)) return time(scheduler, batchSize, needed, last);
    } catch (const TrialFailure& failure) {
      if (!mayComeFromSharing(failure)) throw;
    } catch (const RetryIsolated&) {  // NOLINT(bugprone-empty-catch): it is timed alone
    }
    scheduler.keepOnly({});
    return time(scheduler, batchSize, needed, last);
  }

  Point time(DeviceScheduler& scheduler, std::int64_t batchSize, const Footprint& needed, const Point& last) {
    const Preparation preparation = start(scheduler, kNext, batchSize, needed);
    std::vector<double> stepsMs, firstTokensMs, tokensMs;
    for (int round = 0; round < kRounds; ++round) {
      record_.report({"batch " + std::to_string(batchSize), "sweeping", round, kRounds});
      std::array<TurnTimes, 2> turns;
      turns[kLast].medianMs = last.medianMs;
      for (const DeviceScheduler::TrialId seat : shuffled(scheduler.seats())) turns.at(seat) = scheduler.takeTurn(seat);
      const double drift = last.medianMs / turns[kLast].medianMs;
      stepsMs.push_back(turns[kNext].medianMs * drift);
      if (!turns[kNext].tokenMs) continue;
      firstTokensMs.push_back(*turns[kNext].firstTokenMs * drift);
      tokensMs.push_back(*turns[kNext].tokenMs * drift);
    }
    scheduler.end(kLast);
    const double stepMs = median(stepsMs);
    const auto latencyMs = scheduler.latencyMs(kNext);
    const auto peak = preparation.peakMemoryBytes ? preparation.peakMemoryBytes
                                                  : scheduler.use(kNext).profileBriefly().peakMemoryBytes;
    // Scale the previous throughput rather than invert the median, so that uneven steps still count.
    const double growth = static_cast<double>(batchSize) / static_cast<double>(last.batchSize);
    const double gain = growth * last.medianMs / stepMs;
    Point point{{batchSize, stepMs, last.throughput * gain, peak},
                latencyMs,
                last.heldBytes ? std::optional(preparation.footprint.deviceBytes) : std::nullopt};
    if (tokensMs.empty() || !last.tokensPerSecond) return point;
    point.firstTokenMs = median(firstTokensMs);
    point.tokenMs = median(tokensMs);
    point.tokensPerSecond = *last.tokensPerSecond * gain;
    return point;
  }

  const TrialStarter& starter_;
  Capacity room_;
  RunRecord& record_;
  std::size_t index_;
  SearchRecord& search_;
};

}  // namespace

void sweepBatchSize(const TrialStarter& starter, const Capacity& room, RunRecord& record, std::size_t index,
                    double seconds) {
  std::string& end = record.result().search->sweepEnd;
  try {
    end = Sweep(starter, room, record, index).run(seconds);
  } catch (const TrialFailure& failure) {
    end = lackedMemory(failure) ? "memory" : describeFailure(failure).code == "fixed_size" ? "fixed_size" : "failed";
  }
}

}  // namespace tb
