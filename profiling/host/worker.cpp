#include "profiling/host/worker.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "profiling/host/replies.h"

namespace tb {
namespace {

using Clock = std::chrono::steady_clock;

/// Killing is instant, except inside a hung driver call.
constexpr std::chrono::seconds kStopTimeout{60};
/// A scheduler sends SIGTERM to each of a job's processes in turn.
constexpr std::chrono::seconds kTimeForSignalToSpread{1};

}  // namespace

Worker::Worker(Server& server, Options options)
    : server_(server), options_(std::move(options)), id_(++server.lastWorker_) {
  auto& state = server_.workers_[id_];
  if (!options_.log.empty()) state.log.open(options_.log, std::ios::app);
  server_.send(Value::map({{"op", "start"}, {"worker", id_}}));
}

Worker::~Worker() {
  try {
    stop(false);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the server has gone, and the worker with it
  }
  server_.workers_.erase(id_);
}

void Worker::stop(bool dumpStack) {
  server_.send(Value::map({{"op", "stop"}, {"worker", id_}, {"dump_stack", dumpStack}}));
  const auto deadline = Clock::now() + kStopTimeout;
  while (!server_.workers_[id_].exit && server_.receive(deadline, false)) {
  }
}

Value Worker::call(const char* name, Value::Map arguments, std::string phase, AtomicFile* download) {
  const auto timeout =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(options_.timeoutSeconds));
  auto deadline = Clock::now() + timeout;
  server_.send(Value::map({{"op", "call"}, {"worker", id_}, {"call", name}, {"arguments", std::move(arguments)}}));
  while (!server_.workers_[id_].exit) {
    const auto message = server_.receive(deadline);
    if (!message) {
      stop(true);
      reportDeath(phase, true);
    }
    if ((*message)["worker"].integer() != id_) continue;
    const std::string& event = (*message)["event"].text();
    if (event == "reply") return (*message)["result"];
    if (event == "failure") throw readFailure(*message, phase);
    if (event == "chunk" && download != nullptr) download->write(decodeBase64((*message)["base64"].text()));
    if (event == "phase") {
      phase = (*message)["phase"].text();
      deadline = Clock::now() + timeout;
      if (options_.onPhase) options_.onPhase(phase);
    }
  }
  if ((*server_.workers_[id_].exit)["signal"].text() == "SIGTERM") {  // it is no crash if the whole run is being ended
    for (const auto end = Clock::now() + kTimeForSignalToSpread; server_.receive(end);) {
    }
  }
  reportDeath(phase, false);
}

void Worker::reportDeath(const std::string& phase, bool timedOut) {
  auto& state = server_.workers_[id_];
  const Value exit = state.exit.value_or(Value());
  state.log << "\n" << exit["stack"].text() << std::flush;
  TrialFailure failure = readFailure(exit, phase);
  failure.note.details = exit["stack"].text();
  failure.kind = timedOut ? "timeout" : "crash";
  failure.note.message = timedOut ? fmt::format("{} s", options_.timeoutSeconds)
                         : exit["signal"].isText()
                             ? exit["signal"].text()
                             : fmt::format("exit status {}", exit["exit_code"].integer().value_or(0));
  throw failure;
}

}  // namespace tb
