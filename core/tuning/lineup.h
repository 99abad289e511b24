#pragma once

#include <map>
#include <set>

#include "core/tuning/runner.h"
#include "core/tuning/turns.h"

namespace tb {

/// How much company a trial can bear. It only ever grows stricter.
enum class Seating {
  Shared,
  Solitary,  // the others are parked while it runs
  Paired,    // and only the baseline is among them
  Alone,
};

/// A trial was ended because of its company. The work in hand must start again, with the seating as it now is.
struct Crowded : std::exception {};

/// The running trials, each in a seat, and the memory that they share. Where it is short, those that wait are parked.
/// Any call that touches a trial may throw its TrialFailure, or Crowded if another had to be ended.
class Lineup {
 public:
  using Seat = std::size_t;

  struct Entrant {
    Seat seat;
    Footprint expected;
    std::function<std::unique_ptr<Trial>()> start;
  };

  explicit Lineup(Room room = {}) : room_(room) {}
  const Room& room() const { return room_; }
  /// For the first trial, which is the one that finds out the room.
  Sizing size(const Entrant& entrant);

  std::vector<Seat> seats() const;
  bool has(Seat seat) const { return players_.contains(seat); }
  const Footprint& footprint(Seat seat) const { return players_.at(seat).footprint; }

  /// Whether they fit with none parked.
  bool holdsAtOnce(const std::vector<Footprint>& footprints) const;
  /// Whether it can take turns with those that are running, parked as need be.
  bool hasRoomFor(const Footprint& newcomer) const;

  /// Does nothing if the seat is taken.
  void start(const Entrant& entrant);
  /// Loads and compiles the first few side by side, as many as fit, and starts no more after `seconds`. Their failures
  /// wait for prepare(). It does nothing unless there are two.
  void prepareTogether(const std::vector<Entrant>& entrants, double seconds);
  Preparation prepare(Seat seat);
  Preparation warmUp(Seat seat);
  /// Gives it the device.
  Trial& use(Seat seat);

  /// The steps of one turn, in milliseconds.
  std::vector<double> takeTurn(Seat seat);
  /// The median step with the device idle at both ends. Empty where the host never runs ahead.
  std::optional<double> latencyMs(Seat seat);
  /// For a trial like these that has no seat.
  void makeRoomForVisitor();

  void end(Seat seat) { players_.erase(seat); }
  void keepOnly(const std::vector<Seat>& seats);
  /// For a seat that will be another candidate's.
  void forget(Seat seat);

  Seating seating(Seat seat) const;
  /// By one degree at least.
  void tighten(Seat seat, Seating least);
  /// Ends the trial. True if its company may be the cause, in which case its seating is now stricter.
  bool blameCompany(Seat seat, const TrialFailure& failure);

 private:
  struct Player {
    std::unique_ptr<Trial> trial;
    Footprint footprint;
    Turn turn = {};
    bool runsAhead = false;
    bool preparedBesideOthers = false;
    bool warm = false;
    bool parked = false;
    std::int64_t lastUse = 0;

    std::int64_t deviceBytes() const { return parked ? *footprint.parkedDeviceBytes : footprint.deviceBytes; }
    bool canPark() const { return warm && !parked && footprint.parkedDeviceBytes; }
  };

  /// Parks others than `seat` until it can have that much. False if it still cannot.
  bool makeRoom(std::optional<Seat> seat, std::int64_t bytes);
  void park(Seat seat);
  bool hasOthersOnDevice(Seat seat) const;

  Room room_;
  std::map<Seat, Player> players_;
  std::map<Seat, Seating> seatings_;
  std::set<Seat> unparkable_;
  std::int64_t uses_ = 0;
};

}  // namespace tb
