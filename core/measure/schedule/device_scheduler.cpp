#include "core/measure/schedule/device_scheduler.h"

#include <limits>

#include "core/measure/findings/failure_findings.h"

namespace tb {
namespace {

constexpr std::int64_t kEverything = std::numeric_limits<std::int64_t>::max();
/// Safety factor on a new trial's estimated memory, since running out would mean loading it again.
constexpr std::int64_t kNewcomersMargin = 2;
constexpr std::chrono::milliseconds kPollInterval{10};
constexpr int kMinSinglePasses = 3;
constexpr double kMaxDelayShare = 0.1;
constexpr int kMaxRetakesOwed = 4;

bool isWithin(std::int64_t bytes, std::optional<std::int64_t> limit) {
  return !limit || bytes <= *limit;
}

[[noreturn]] void failForRoom(const char* phase, const char* cause) {
  TrialFailure failure;
  failure.kind = "out_of_memory";
  failure.phase = phase;
  failure.note.message = cause;
  throw failure;
}

}  // namespace

Sizing DeviceScheduler::size(const TrialRequest& entrant) {
  start(entrant);
  RunningTrial& prepared = trials_.at(entrant.seat);
  const Sizing sizing = prepared.trial->size();
  room_ = sizing.room;
  prepared.footprint = sizing.footprint;
  return sizing;
}

std::vector<DeviceScheduler::TrialId> DeviceScheduler::seats() const {
  std::vector<TrialId> seats;
  seats.reserve(trials_.size());
  for (const auto& entry : trials_) seats.push_back(entry.first);
  return seats;
}

bool DeviceScheduler::holdsAtOnce(const std::vector<Footprint>& footprints) const {
  Footprint total;
  for (const Footprint& one : footprints) {
    total.deviceBytes += one.deviceBytes;
    total.hostBytes += one.hostBytes;
  }
  return !(room_.exclusive && footprints.size() > 1) && isWithin(total.deviceBytes, room_.deviceBytes) &&
         isWithin(total.hostBytes, room_.hostBytes);
}

bool DeviceScheduler::hasRoomFor(const Footprint& newcomer) const {
  std::vector<Footprint> all{newcomer};
  for (const auto& entry : trials_) all.push_back(entry.second.footprint);
  if (holdsAtOnce(all)) return true;
  std::int64_t largestRise = 0;
  for (Footprint& one : all) {
    if (!one.parkedDeviceBytes) continue;
    largestRise = std::max(largestRise, one.deviceBytes - *one.parkedDeviceBytes);
    one = {*one.parkedDeviceBytes, one.parkedHostBytes};
  }
  all.front().deviceBytes += largestRise;
  return holdsAtOnce(all);
}

void DeviceScheduler::start(const TrialRequest& entrant) {
  if (has(entrant.seat)) return;
  const bool shares = seating(entrant.seat) == Isolation::Shared;
  makeRoom({}, shares ? kNewcomersMargin * entrant.expected.deviceBytes : kEverything);
  trials_[entrant.seat] = {entrant.start(), entrant.expected};
}

void DeviceScheduler::prepareTogether(const std::vector<TrialRequest>& entrants, double seconds) {
  const auto mayJoin = [&](const TrialRequest& entrant) {
    return has(entrant.seat) ||
           (hasRoomFor(entrant.expected) && makeRoom({}, kNewcomersMargin * entrant.expected.deviceBytes));
  };
  if (room_.jobs < 2 || entrants.size() < 2 || !mayJoin(entrants[0])) return;
  start(entrants[0]);
  if (!mayJoin(entrants[1])) return;

  const Stopwatch clock;
  std::vector<TrialId> busy;
  std::size_t next = 0;
  std::size_t end = entrants.size();
  std::exception_ptr crowded;
  while (next < end || !busy.empty()) {
    if (next == end || std::ssize(busy) == room_.jobs) {
      std::erase_if(busy, [&](TrialId seat) { return trials_.at(seat).trial->isPrepared(kPollInterval); });
      continue;
    }
    try {
      if ((next > 0 && clock.seconds() >= seconds) || !mayJoin(entrants[next])) {
        end = next;
        continue;
      }
    } catch (const RetryIsolated&) {  // deferred: no trial may still be compiling while another is timed
      crowded = std::current_exception();
      end = next;
      continue;
    }
    start(entrants[next]);
    busy.push_back(entrants[next++].seat);
    trials_.at(busy.back()).preparedBesideOthers = true;
    trials_.at(busy.back()).trial->prepareBesideOthers();
  }
  if (crowded) std::rethrow_exception(crowded);
}

Preparation DeviceScheduler::prepare(TrialId seat) {
  Preparation preparation = use(seat).prepare();
  trials_.at(seat).preparedBesideOthers = false;
  return preparation;
}

Preparation DeviceScheduler::warmUp(TrialId seat) {
  Preparation preparation = use(seat).warmUp();
  // Short of memory, cuDNN settles for a slower algorithm, and keeps it.
  if (preparation.wasShortOfMemory && hasOthersOnDevice(seat)) failForRoom("warming up", "the allocator had to retry");
  RunningTrial& prepared = trials_.at(seat);
  prepared.footprint = preparation.footprint;
  if (unparkable_.contains(seat)) prepared.footprint.parkedDeviceBytes.reset();
  prepared.turn = Turn::of(preparation.passSeconds, preparation.runsAhead);
  prepared.runsAhead = preparation.runsAhead;
  prepared.stepsInPass = preparation.model.stepsInPass > 0 ? preparation.model.stepsInPass
                                                           : std::max<std::int64_t>(1, preparation.model.sampleCount);
  prepared.preparedBesideOthers = false;
  prepared.warm = true;
  return preparation;
}

Trial& DeviceScheduler::use(TrialId seat) {
  if (!has(seat)) throw RetryIsolated();
  RunningTrial& prepared = trials_.at(seat);
  if (seating(seat) != Isolation::Shared) makeRoom(seat, kEverything);
  if (prepared.parked) {
    if (!makeRoom(seat, prepared.footprint.deviceBytes) && hasOthersOnDevice(seat))
      failForRoom("measuring", "the other candidates cannot free enough memory for it");
    prepared.parked = false;
    prepared.trial->unpark();
  }
  prepared.lastUse = ++uses_;
  return *prepared.trial;
}

TurnTimes DeviceScheduler::takeTurn(TrialId seat) {
  Trial& trial = use(seat);
  const RunningTrial& prepared = trials_.at(seat);
  const int passes = prepared.turn.discarded + prepared.turn.passes;
  while (true) {
    Steps steps = trial.time(passes);
    if (steps.wereShortOfMemory && trials_.size() > 1) failForRoom("measuring", "the allocator had to retry");
    const bool disturbed = steps.delayShare > kMaxDelayShare;
    if (disturbed && retakesOwed_ < kMaxRetakesOwed) {
      ++retakesOwed_;
      continue;
    }
    if (!disturbed) retakesOwed_ = std::max(0, retakesOwed_ - 1);
    TurnTimes times = TurnTimes::of(std::move(steps.ms), prepared.turn.discarded);
    times.steps = passes * prepared.stepsInPass;
    times.disturbed = disturbed;
    if (!steps.tokenMs.empty() && !steps.firstTokenMs.empty()) {
      times.firstTokenMs = TurnTimes::of(std::move(steps.firstTokenMs), prepared.turn.discarded).medianMs;
      times.tokenMs = TurnTimes::of(std::move(steps.tokenMs), prepared.turn.discarded).medianMs;
    }
    return times;
  }
}

std::optional<double> DeviceScheduler::latencyMs(TrialId seat) {
  const RunningTrial& prepared = trials_.at(seat);
  if (!prepared.runsAhead) return std::nullopt;
  return median(use(seat).timeSingly(std::max(kMinSinglePasses, prepared.turn.passes)));
}

void DeviceScheduler::makeRoomForModelCopy() {
  std::int64_t largest = 0;
  for (const auto& entry : trials_) largest = std::max(largest, entry.second.footprint.deviceBytes);
  makeRoom({}, kNewcomersMargin * largest);
}

bool DeviceScheduler::makeRoom(std::optional<TrialId> seat, std::int64_t bytes) {
  while (true) {
    std::int64_t taken = 0;
    std::optional<TrialId> latest;  // park the most recently used: its next turn is the furthest away
    for (const auto& [other, prepared] : trials_) {
      if (other == seat) continue;
      taken += prepared.deviceBytes();
      if (prepared.canPark() && (!latest || prepared.lastUse > trials_.at(*latest).lastUse)) latest = other;
    }
    if (bytes != kEverything && isWithin(taken + bytes, room_.deviceBytes)) return true;
    if (!latest) return false;
    std::int64_t onHost = trials_.at(*latest).footprint.parkedHostBytes;
    for (const auto& [other, prepared] : trials_) onHost += other == latest ? 0 : prepared.footprint.hostBytes;
    if (!isWithin(onHost, room_.hostBytes)) return false;
    park(*latest);
  }
}

void DeviceScheduler::park(TrialId seat) {
  RunningTrial& prepared = trials_.at(seat);
  try {
    const Footprint parked = prepared.trial->park();
    prepared.footprint.parkedDeviceBytes = parked.parkedDeviceBytes.value_or(prepared.footprint.deviceBytes);
    prepared.footprint.hostBytes = prepared.footprint.parkedHostBytes = parked.parkedHostBytes;  // the host copy stays
    prepared.parked = true;
  } catch (const TrialFailure&) {
    unparkable_.insert(seat);
    end(seat);
    throw RetryIsolated();
  }
}

bool DeviceScheduler::hasOthersOnDevice(TrialId seat) const {
  return std::ranges::any_of(trials_, [&](const auto& entry) {
    const RunningTrial& prepared = entry.second;
    return entry.first != seat && (!prepared.parked || 2 * prepared.deviceBytes() > prepared.footprint.deviceBytes);
  });
}

void DeviceScheduler::keepOnly(const std::vector<TrialId>& seats) {
  std::erase_if(trials_, [&](const auto& entry) { return std::ranges::find(seats, entry.first) == seats.end(); });
}

void DeviceScheduler::forget(TrialId seat) {
  end(seat);
  seatings_.erase(seat);
  unparkable_.erase(seat);
}

Isolation DeviceScheduler::seating(TrialId seat) const {
  const auto found = seatings_.find(seat);
  return found == seatings_.end() ? Isolation::Shared : found->second;
}

void DeviceScheduler::tighten(TrialId seat, Isolation least) {
  seatings_[seat] =
      std::clamp(static_cast<Isolation>(static_cast<int>(seating(seat)) + (seating(seat) != Isolation::Alone)), least,
                 Isolation::Alone);
}

bool DeviceScheduler::isolateIfContended(TrialId seat, const TrialFailure& failure) {
  const bool besideOthers = has(seat) && trials_.at(seat).preparedBesideOthers;
  end(seat);
  if (!besideOthers && trials_.empty()) return false;
  if (!mayComeFromSharing(failure) && !(besideOthers && failure.kind == "timeout")) return false;
  room_.exclusive |= failure.kind == "device_busy";
  const bool parkingHelps =
      besideOthers || std::ranges::any_of(trials_, [](const auto& entry) { return entry.second.canPark(); });
  tighten(seat, parkingHelps ? Isolation::Solitary : trials_.size() > 1 ? Isolation::Paired : Isolation::Alone);
  return true;
}

}  // namespace tb
