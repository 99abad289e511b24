#include "profiling/host/protocol/server.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/json.h"
#include "profiling/host/process/python_module.h"
#include "profiling/host/protocol/wire.h"

namespace tb {
namespace {

using namespace std::chrono_literals;

constexpr int kProtocolVersion = 1;
/// Importing torch from a cold network drive can take minutes.
constexpr auto kStartTimeout = 15min;
constexpr std::size_t kMaxLogBytes = std::size_t{16} << 20;

}  // namespace

Server::Server(std::unique_ptr<LineStream> process, std::string python, const Words& preload, std::stop_token stop)
    : python_(std::move(python)), stop_(std::move(stop)), process_(std::move(process)) {
  if (const Value hello = receiveWhileStarting(); hello[wire::Message::protocol].integer() != kProtocolVersion) {
    throw Error(Error::Kind::Invalid, "protocol_mismatch",
                fmt::format("The runner speaks protocol {}, and this program {}.",
                            toJsonLine(hello[wire::Message::protocol]), kProtocolVersion),
                "Install tunebench again.");
  }
  send(Value::map({{wire::Message::op, "preload"}, {wire::Message::parts, preload}}));
  const Value answer = receiveWhileStarting();
  if (answer[wire::Message::kind].text() == "no_torch") {
    throw Error(
        Error::Kind::Invalid, "no_torch", fmt::format("{} has no PyTorch.", python_),
        "Install it there with `pip install torch`, or name another interpreter with --python or TUNEBENCH_PYTHON. "
        "For a command, activate its environment first. For a model, `tunebench setup` installs one on this machine.");
  }
  if (answer[wire::Message::event].text() == "failure") {
    throw Error(Error::Kind::Invalid, "broken_torch",
                sentence(fmt::format("PyTorch fails to import in {}: {}", python_,
                                     firstLine(answer[wire::Message::message].text()))),
                "Reinstall it, or name another interpreter with --python or TUNEBENCH_PYTHON.");
  }
  startMethod_ = answer[wire::Message::result]["start_method"].text();
}

void Server::send(const Value& message) {
  process_->writeLine(toJsonLine(message));
}

Value Server::receiveWhileStarting() {
  if (auto message = receive(std::chrono::steady_clock::now() + kStartTimeout)) return *message;
  throw Error(Error::Kind::Invalid, "runner_timeout",
              fmt::format("{} did not import PyTorch within 15 minutes.", python_), kChoosePython);
}

std::optional<Value> Server::receive(Deadline deadline, bool stoppable) {
  while (std::chrono::steady_clock::now() < deadline) {
    if (stoppable && stop_.stop_requested()) throw Cancelled();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    const auto line = process_->readLine(std::clamp(left, 1ms, kStopLatency));
    if (!line && process_->outputEnded()) {
      const std::string last = lastLine(process_->errorTail());
      throw Error(
          Error::Kind::Invalid, "runner_died",
          sentence(fmt::format("The runner in {} ended unexpectedly{}{}", python_, last.empty() ? "" : ": ", last)),
          startMethod_.empty() ? kChoosePython : "Check that the machine has memory to spare, and run again.");
    }
    // A wrapper script or sitecustomize may print before the runner takes the stream over.
    auto message = line ? parseJson(*line) : std::nullopt;
    if (!message || !(*message)[wire::Message::event].isText()) continue;
    const std::string& event = (*message)[wire::Message::event].text();
    const auto worker = workers_.find((*message)[wire::Message::worker].integer().value_or(0));
    if (worker != workers_.end() && event == "exit") worker->second.exit = message;
    if (worker != workers_.end() && event != "exit" && event != "log") worker->second.inbox.push_back(*message);
    if (event != "log") return message;
    if (worker != workers_.end()) log(worker->second, (*message)[wire::Message::text].text());
  }
  return std::nullopt;
}

void Server::log(WorkerState& worker, const std::string& text) {
  if (worker.loggedBytes > kMaxLogBytes) return;
  worker.loggedBytes += text.size();
  worker.log << text << (worker.loggedBytes > kMaxLogBytes ? "\n[Output beyond 16 MiB is left out.]\n" : "")
             << std::flush;
}

}  // namespace tb
