#pragma once

#include <map>
#include <set>

#include "core/measure/facts/runner.h"
#include "core/measure/verdict/turns.h"

namespace tb {

/// How far a trial is isolated from the others on the device. It only ever becomes stricter.
enum class Isolation {
  Shared,
  Solitary,  // the others are parked while it runs
  Paired,    // as Solitary, and the baseline is the only other trial
  Alone,
};

/// A trial was ended because it shared the device. The caller must retry, under the updated Seating.
struct RetryIsolated : std::exception {};

/// Owns the running trials, each under an id (its Seat), and parks idle ones when device memory is short.
/// A call that uses a trial may throw its TrialFailure, or Crowded if another trial had to be ended.
class DeviceScheduler {
 public:
  using TrialId = std::size_t;

  struct TrialRequest {
    TrialId seat;
    Footprint expected;
    std::function<std::unique_ptr<Trial>()> start;
  };

  explicit DeviceScheduler(Capacity room = {}) : room_(room) {}
  const Capacity& room() const { return room_; }
  /// Starts the first trial and loads its model, which also measures the available Capacity.
  Sizing size(const TrialRequest& entrant);

  std::vector<TrialId> seats() const;
  bool has(TrialId seat) const { return trials_.contains(seat); }
  const Footprint& footprint(TrialId seat) const { return trials_.at(seat).footprint; }

  /// Whether trials with these footprints fit in memory together, with none parked.
  bool holdsAtOnce(const std::vector<Footprint>& footprints) const;
  /// Whether a new trial fits beside the running ones, if idle trials are parked as needed.
  bool hasRoomFor(const Footprint& newcomer) const;

  /// Starts a trial, parking others to make room. Does nothing if its seat already has one.
  void start(const TrialRequest& entrant);
  /// Loads and compiles the leading entrants in parallel, as many as fit, starting none after `seconds`. Their failures
  /// are thrown later, by prepare(). Does nothing for fewer than two.
  void prepareTogether(const std::vector<TrialRequest>& entrants, double seconds);
  Preparation prepare(TrialId seat);
  Preparation warmUp(TrialId seat);
  /// Returns the trial ready to run: unparks it, and parks others as its Seating and its memory require.
  Trial& use(TrialId seat);

  /// Times one turn. A turn disturbed by CPU contention is repeated, unless recent repeats have not helped.
  TurnTimes takeTurn(TrialId seat);
  /// The median step time, synchronizing before and after each step. Empty if steps are synchronous anyway.
  std::optional<double> latencyMs(TrialId seat);
  /// Parks trials to make room for one more copy of the model, such as that of a module-by-module check.
  void makeRoomForModelCopy();

  void end(TrialId seat) { trials_.erase(seat); }
  void keepOnly(const std::vector<TrialId>& seats);
  /// Ends the trial and resets its Seating, so that another candidate can use the seat.
  void forget(TrialId seat);

  Isolation seating(TrialId seat) const;
  /// Makes the Seating one level stricter, and at least `least`.
  void tighten(TrialId seat, Isolation least);
  /// Ends a failed trial. True if sharing the device may be the cause; its Seating is then tightened for a retry.
  bool isolateIfContended(TrialId seat, const TrialFailure& failure);

 private:
  struct RunningTrial {
    std::unique_ptr<Trial> trial;
    Footprint footprint;
    Turn turn = {};
    std::int64_t stepsInPass = 1;
    bool runsAhead = false;
    bool preparedBesideOthers = false;
    bool warm = false;
    bool parked = false;
    std::int64_t lastUse = 0;

    std::int64_t deviceBytes() const { return parked ? *footprint.parkedDeviceBytes : footprint.deviceBytes; }
    bool canPark() const { return warm && !parked && footprint.parkedDeviceBytes; }
  };

  /// Parks trials other than `seat` until `bytes` of device memory are free. False if that is not reached.
  bool makeRoom(std::optional<TrialId> seat, std::int64_t bytes);
  void park(TrialId seat);
  bool hasOthersOnDevice(TrialId seat) const;

  Capacity room_;
  std::map<TrialId, RunningTrial> trials_;
  std::map<TrialId, Isolation> seatings_;
  std::set<TrialId> unparkable_;
  std::int64_t uses_ = 0;
  int retakesOwed_ = 0;  // repeated turns; each clean turn takes one off
};

}  // namespace tb
