#include "profiling/host/protocol/worker.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "profiling/host/protocol/replies.h"
#include "profiling/host/protocol/wire.h"

namespace tb {
namespace {

using Clock = std::chrono::steady_clock;

/// How long to wait for a killed worker. It dies at once, except inside a hung driver call.
constexpr std::chrono::seconds kStopTimeout{60};
/// How long to wait for our own SIGTERM after a worker's, since Slurm signals a job's processes one by one.
constexpr std::chrono::seconds kTimeForSignalToSpread{1};

}  // namespace

Worker::Worker(Server& server, Options options)
    : server_(server), options_(std::move(options)), id_(++server.lastWorker_) {
  auto& state = server_.workers_[id_];
  if (!options_.log.empty()) state.log.open(options_.log, std::ios::app);
  server_.send(Value::map({{wire::Message::op, "start"}, {wire::Message::worker, id_}}));
}

Worker::~Worker() {
  try {
    stop(false);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the server has gone, and the worker with it
  }
  server_.workers_.erase(id_);
}

void Worker::stop(bool dumpStack) {
  server_.send(
      Value::map({{wire::Message::op, "stop"}, {wire::Message::worker, id_}, {wire::Message::dump_stack, dumpStack}}));
  const auto deadline = Clock::now() + kStopTimeout;
  while (!server_.workers_[id_].exit && server_.receive(deadline, false)) {
  }
}

Value Worker::call(const char* name, Value::Map arguments, std::string phase, AtomicFile* download) {
  begin(name, std::move(arguments), std::move(phase));
  while (true) {
    if (auto result = poll(std::chrono::hours(1), download)) return std::move(*result);
  }
}

void Worker::begin(const char* name, Value::Map arguments, std::string phase) {
  enter(std::move(phase));
  server_.send(Value::map({{wire::Message::op, "call"},
                           {wire::Message::worker, id_},
                           {wire::Message::call, name},
                           {wire::Message::arguments, std::move(arguments)}}));
}

void Worker::enter(std::string phase) {
  phase_ = std::move(phase);
  const std::chrono::duration<double> timeout(options_.timeoutSeconds);
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout);
  deadline_ = std::min(deadline_, options_.deadline.value_or(deadline_));
}

std::optional<Value> Worker::poll(std::chrono::milliseconds wait, AtomicFile* download) {
  const auto end = Clock::now() + wait;
  auto& state = server_.workers_[id_];
  while (!state.inbox.empty() || !state.exit) {
    if (state.inbox.empty()) {
      if (server_.receive(std::min(end, deadline_))) continue;
      if (Clock::now() < deadline_) return std::nullopt;
      stop(true);
      reportDeath(true);
    }
    const Value message = std::move(state.inbox.front());
    state.inbox.pop_front();
    const std::string& event = message[wire::Message::event].text();
    if (event == "reply") return message[wire::Message::result];
    if (event == "failure") throw readFailure(message, phase_);
    if (event == "chunk" && download != nullptr) download->write(decodeBase64(message[wire::Message::base64].text()));
    if (event == "phase") {
      enter(message[wire::Message::phase].text());
      if (options_.onPhase) options_.onPhase(phase_);
    }
  }
  if ((*state.exit)[wire::Message::signal].text() == "SIGTERM") {  // it is no crash if the whole run is being ended
    for (const auto until = Clock::now() + kTimeForSignalToSpread; server_.receive(until);) {
    }
  }
  reportDeath(false);
}

void Worker::reportDeath(bool timedOut) {
  auto& state = server_.workers_[id_];
  const Value exit = state.exit.value_or(Value());
  state.log << "\n" << exit[wire::Message::stack].text() << std::flush;
  TrialFailure failure = readFailure(exit, phase_);
  failure.note.details = exit[wire::Message::stack].text();
  failure.kind = timedOut ? "timeout" : "crash";
  failure.note.message = timedOut ? fmt::format("{} s", options_.timeoutSeconds)
                         : exit[wire::Message::signal].isText()
                             ? exit[wire::Message::signal].text()
                             : fmt::format("exit status {}", exit[wire::Message::exit_code].integer().value_or(0));
  throw failure;
}

}  // namespace tb
