#include "core/tuning/lineup.h"

#include <limits>

#include "core/tuning/failure_findings.h"

namespace tb {
namespace {

constexpr std::int64_t kEverything = std::numeric_limits<std::int64_t>::max();
/// A newcomer's size is a guess, and running out would cost it a second load.
constexpr std::int64_t kNewcomersMargin = 2;
constexpr std::chrono::milliseconds kPollInterval{10};
constexpr int kFewestSinglePasses = 3;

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

Sizing Lineup::size(const Entrant& entrant) {
  start(entrant);
  Player& player = players_.at(entrant.seat);
  const Sizing sizing = player.trial->size();
  room_ = sizing.room;
  player.footprint = sizing.footprint;
  return sizing;
}

std::vector<Lineup::Seat> Lineup::seats() const {
  std::vector<Seat> seats;
  seats.reserve(players_.size());
  for (const auto& entry : players_) seats.push_back(entry.first);
  return seats;
}

bool Lineup::holdsAtOnce(const std::vector<Footprint>& footprints) const {
  Footprint total;
  for (const Footprint& one : footprints) {
    total.deviceBytes += one.deviceBytes;
    total.hostBytes += one.hostBytes;
  }
  return !(room_.exclusive && footprints.size() > 1) && isWithin(total.deviceBytes, room_.deviceBytes) &&
         isWithin(total.hostBytes, room_.hostBytes);
}

bool Lineup::hasRoomFor(const Footprint& newcomer) const {
  std::vector<Footprint> all{newcomer};
  for (const auto& entry : players_) all.push_back(entry.second.footprint);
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

void Lineup::start(const Entrant& entrant) {
  if (has(entrant.seat)) return;
  const bool shares = seating(entrant.seat) == Seating::Shared;
  makeRoom({}, shares ? kNewcomersMargin * entrant.expected.deviceBytes : kEverything);
  players_[entrant.seat] = {entrant.start(), entrant.expected};
}

void Lineup::prepareTogether(const std::vector<Entrant>& entrants, double seconds) {
  const auto mayJoin = [&](const Entrant& entrant) {
    return has(entrant.seat) ||
           (hasRoomFor(entrant.expected) && makeRoom({}, kNewcomersMargin * entrant.expected.deviceBytes));
  };
  if (room_.jobs < 2 || entrants.size() < 2 || !mayJoin(entrants[0])) return;
  start(entrants[0]);
  if (!mayJoin(entrants[1])) return;

  const Stopwatch clock;
  std::vector<Seat> busy;
  std::size_t next = 0;
  std::size_t end = entrants.size();
  std::exception_ptr crowded;
  while (next < end || !busy.empty()) {
    if (next == end || std::ssize(busy) == room_.jobs) {
      std::erase_if(busy, [&](Seat seat) { return players_.at(seat).trial->isPrepared(kPollInterval); });
      continue;
    }
    try {
      if ((next > 0 && clock.seconds() >= seconds) || !mayJoin(entrants[next])) {
        end = next;
        continue;
      }
    } catch (const Crowded&) {  // nothing may be left compiling while another is timed
      crowded = std::current_exception();
      end = next;
      continue;
    }
    start(entrants[next]);
    busy.push_back(entrants[next++].seat);
    players_.at(busy.back()).preparedBesideOthers = true;
    players_.at(busy.back()).trial->prepareBesideOthers();
  }
  if (crowded) std::rethrow_exception(crowded);
}

Preparation Lineup::prepare(Seat seat) {
  Preparation preparation = use(seat).prepare();
  players_.at(seat).preparedBesideOthers = false;
  return preparation;
}

Preparation Lineup::warmUp(Seat seat) {
  Preparation preparation = use(seat).warmUp();
  // Short of memory, cuDNN settles for a slower algorithm, and keeps it.
  if (preparation.wasShortOfMemory && hasOthersOnDevice(seat)) failForRoom("warming up", "the allocator had to retry");
  Player& player = players_.at(seat);
  player.footprint = preparation.footprint;
  if (unparkable_.contains(seat)) player.footprint.parkedDeviceBytes.reset();
  player.turn = Turn::of(preparation.passSeconds, preparation.runsAhead);
  player.runsAhead = preparation.runsAhead;
  player.preparedBesideOthers = false;
  player.warm = true;
  return preparation;
}

Trial& Lineup::use(Seat seat) {
  if (!has(seat)) throw Crowded();
  Player& player = players_.at(seat);
  if (seating(seat) != Seating::Shared) makeRoom(seat, kEverything);
  if (player.parked) {
    if (!makeRoom(seat, player.footprint.deviceBytes) && hasOthersOnDevice(seat))
      failForRoom("measuring", "the others cannot make room for it");
    player.parked = false;
    player.trial->unpark();
  }
  player.lastUse = ++uses_;
  return *player.trial;
}

std::vector<double> Lineup::takeTurn(Seat seat) {
  Trial& trial = use(seat);
  const Turn turn = players_.at(seat).turn;
  Steps steps = trial.time(turn.passes, turn.discarded);
  if (steps.wereShortOfMemory && players_.size() > 1) failForRoom("measuring", "the allocator had to retry");
  return std::move(steps.ms);
}

std::optional<double> Lineup::latencyMs(Seat seat) {
  const Player& player = players_.at(seat);
  if (!player.runsAhead) return std::nullopt;
  return median(use(seat).timeSingly(std::max(kFewestSinglePasses, player.turn.passes)));
}

void Lineup::makeRoomForVisitor() {
  std::int64_t largest = 0;
  for (const auto& entry : players_) largest = std::max(largest, entry.second.footprint.deviceBytes);
  makeRoom({}, kNewcomersMargin * largest);
}

bool Lineup::makeRoom(std::optional<Seat> seat, std::int64_t bytes) {
  while (true) {
    std::int64_t taken = 0;
    std::optional<Seat> latest;  // in rounds, the one that ran last has longest to wait
    for (const auto& [other, player] : players_) {
      if (other == seat) continue;
      taken += player.deviceBytes();
      if (player.canPark() && (!latest || player.lastUse > players_.at(*latest).lastUse)) latest = other;
    }
    if (bytes != kEverything && isWithin(taken + bytes, room_.deviceBytes)) return true;
    if (!latest) return false;
    std::int64_t onHost = players_.at(*latest).footprint.parkedHostBytes;
    for (const auto& [other, player] : players_) onHost += other == latest ? 0 : player.footprint.hostBytes;
    if (!isWithin(onHost, room_.hostBytes)) return false;
    park(*latest);
  }
}

void Lineup::park(Seat seat) {
  Player& player = players_.at(seat);
  try {
    const Footprint parked = player.trial->park();
    player.footprint.parkedDeviceBytes = parked.parkedDeviceBytes.value_or(player.footprint.deviceBytes);
    player.footprint.hostBytes = player.footprint.parkedHostBytes = parked.parkedHostBytes;  // it keeps its copy
    player.parked = true;
  } catch (const TrialFailure&) {
    unparkable_.insert(seat);
    end(seat);
    throw Crowded();
  }
}

bool Lineup::hasOthersOnDevice(Seat seat) const {
  return std::ranges::any_of(players_, [&](const auto& entry) {
    const Player& player = entry.second;
    return entry.first != seat && (!player.parked || 2 * player.deviceBytes() > player.footprint.deviceBytes);
  });
}

void Lineup::keepOnly(const std::vector<Seat>& seats) {
  std::erase_if(players_, [&](const auto& entry) { return std::ranges::find(seats, entry.first) == seats.end(); });
}

void Lineup::forget(Seat seat) {
  end(seat);
  seatings_.erase(seat);
  unparkable_.erase(seat);
}

Seating Lineup::seating(Seat seat) const {
  const auto found = seatings_.find(seat);
  return found == seatings_.end() ? Seating::Shared : found->second;
}

void Lineup::tighten(Seat seat, Seating least) {
  seatings_[seat] = std::clamp(
      static_cast<Seating>(static_cast<int>(seating(seat)) + (seating(seat) != Seating::Alone)), least, Seating::Alone);
}

bool Lineup::blameCompany(Seat seat, const TrialFailure& failure) {
  const bool besideOthers = has(seat) && players_.at(seat).preparedBesideOthers;
  end(seat);
  if (!besideOthers && players_.empty()) return false;
  if (!mayComeFromSharing(failure) && !(besideOthers && failure.kind == "timeout")) return false;
  room_.exclusive |= failure.kind == "device_busy";
  const bool parkingHelps =
      besideOthers || std::ranges::any_of(players_, [](const auto& entry) { return entry.second.canPark(); });
  tighten(seat, parkingHelps ? Seating::Solitary : players_.size() > 1 ? Seating::Paired : Seating::Alone);
  return true;
}

}  // namespace tb
