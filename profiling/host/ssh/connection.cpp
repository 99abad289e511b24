#include "profiling/host/ssh/connection.h"

#include <fmt/core.h>

#include "core/base/installation.h"
#include "core/base/units.h"
#include "core/document/json.h"
#include "profiling/host/process/python_module.h"
#include "profiling/host/protocol/replies.h"

namespace tb {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long to wait on closing: the remote end takes up to 5 s to end what it started.
constexpr auto kTimeToHangUp = 7s;
constexpr double kDefaultPatienceSeconds = 120;
constexpr int kBeatsInPatience = 4;
constexpr std::size_t kMaxSourceBytes = 1 << 20;

/// The only text that a remote shell parses: the interpreter's name and its bootstrap come as lines of input. It avoids
/// the quotes, backslashes and "!" that csh or fish, as the login shell, would read differently from sh.
constexpr const char* kLauncher =
    R"(IFS= read -r p && IFS= read -r c && p=${p:-${TUNEBENCH_PYTHON:-python3}} && )"
    R"(case $p in "~/"*) p=$HOME/${p#??};; -*) p=./$p;; esac && exec "$p" -u -c "$c" "$p")";
constexpr const char* kFirstProgram =
    "import sys; sys.version_info >= (3, 10) or sys.exit('tunebench needs Python 3.10 or later'); "
    "sys.path[:] = filter(None, sys.path); import json; "
    "source, arguments = json.loads(sys.stdin.buffer.readline()); exec(source); main(*arguments)";

std::chrono::seconds chosenPatience() {
  const double seconds = parseSeconds(environmentVariable("TUNEBENCH_SSH_TIMEOUT")).value_or(kDefaultPatienceSeconds);
  return std::chrono::seconds(static_cast<std::int64_t>(std::clamp<double>(seconds, kBeatsInPatience, 1e6)));
}

Words launchCommand(const std::string& host, std::chrono::seconds patience) {
  if (host.empty()) return {"sh", "-c", kLauncher};
  return {"ssh",
          "-T",
          "-x",
          "-oRemoteCommand=none",
          "-oControlMaster=no",  // never be the master, whose exit would close the user's other sessions
          "-oClearAllForwardings=yes",
          fmt::format("-oServerAliveInterval={}", patience.count() / kBeatsInPatience),
          fmt::format("-oServerAliveCountMax={}", kBeatsInPatience - 1),
          "--",
          host,
          fmt::format("exec sh -c '{}'", kLauncher)};
}

Error explainRefusal(const std::string& host, const std::string& errors) {
  const std::string cause = sentence(fmt::format("Cannot reach {}: {}", host, lastLine(errors)));
  if (contains(errors, "Host key verification failed")) {
    const bool changed = contains(errors, "HAS CHANGED");
    return {Error::Kind::Invalid, "ssh_host_key", changed ? fmt::format("The key of {} has changed.", host) : cause,
            fmt::format("Run `ssh {}` in a terminal, and check the key that it shows.", host)};
  }
  if (contains(errors, "Permission denied")) {
    return {Error::Kind::Invalid, "ssh_denied", cause,
            "Add your key to the agent with ssh-add. For a password or a second factor, log in first and share that "
            "connection with ControlMaster."};
  }
  return {Error::Kind::Invalid, "ssh_failed", cause, fmt::format("Check that `ssh {}` works in a terminal.", host)};
}

}  // namespace

Connection::Connection(const Placement& placement, Terminal terminal, std::stop_token stop)
    : host_(placement.host), stop_(std::move(stop)), patience_(chosenPatience()) {
  placement.check();
  const Words command = launchCommand(host_, patience_);
  try {
    process_ = std::make_unique<ChildProcess>(command, host_.empty() ? Terminal::None : terminal);
  } catch (const std::system_error& error) {
    throw Error(Error::Kind::Invalid, "ssh_failed",
                fmt::format("Cannot start {}: {}.", command.front(), error.code().message()),
                "Install OpenSSH's client, and put it on the PATH.");
  }
  greet(placement);
}

Connection::~Connection() {
  process_->finish(kTimeToHangUp);
}

void Connection::greet(const Placement& placement) {
  const std::string source = readFile(sharedFolder() / "python/tunebench_runner/remote_end.py", kMaxSourceBytes);
  const Value program = Value::list({source, Value::list({patience_.count(), placement.slurm.has_value()})});
  process_->write(fmt::format("{}\n{}\n{}\n", placement.python, kFirstProgram, toJsonLine(program)), stop_);
  while (facts_.isNull()) {  // a login script may print first
    if (stop_.stop_requested()) throw Cancelled();
    const Value message = parseJson(readLine(kStopLatency).value_or("")).value_or(Value());
    if (message["event"].text() == "connected") facts_ = message["result"];
  }
}

Error Connection::explainEnd() {
  constexpr int kSshFailed = 255;
  const std::optional<int> status = process_->finish(1s);
  const std::string last = lastLine(errorTail());
  if (!facts_.isNull()) {
    return {Error::Kind::Invalid, kConnectionLostCode,
            sentence(fmt::format("The connection to {} was lost{}{}", where(), last.empty() ? "" : ": ", last)),
            "Check the network, and try again."};
  }
  if (status == kSshFailed && !host_.empty()) return explainRefusal(host_, errorTail());
  return {Error::Kind::Invalid, "no_python", sentence(fmt::format("Cannot start Python on {}: {}", where(), last)),
          "Name an interpreter that has PyTorch with --python, by its path on that machine."};
}

std::optional<std::string> Connection::readLine(std::chrono::milliseconds wait) {
  if (!facts_.isNull() && Clock::now() - wroteAt_ > patience_ / kBeatsInPatience) {
    process_->writeLine("");
    wroteAt_ = Clock::now();
  }
  auto line = process_->readLine(wait);
  if (!line && process_->outputEnded()) throw explainEnd();
  if (line && line->starts_with(R"({"event": "refused")")) {
    const std::string cause = parseJson(*line).value_or(Value())["message"].text();
    throw Error(Error::Kind::Invalid, "remote_failed", sentence(fmt::format("On {}: {}", where(), cause)),
                "Check the space and permissions there. XDG_CACHE_HOME and XDG_DATA_HOME choose other folders.");
  }
  return line;
}

void Connection::write(std::string_view bytes) {
  if (process_->write(bytes, stop_)) return;
  while (true) readLine(kStopLatency);  // until it throws the reason
}

std::int64_t Connection::tell(const char* request, Value::Map arguments) {
  write(
      toJsonLine(Value::map({{"request", request}, {"number", ++lastRequest_}, {"arguments", std::move(arguments)}})) +
      "\n");
  return lastRequest_;
}

Value Connection::ask(const char* request, Value::Map arguments, const std::function<void(std::string_view)>& onPart) {
  const std::int64_t number = tell(request, std::move(arguments));
  while (!stop_.stop_requested()) {
    const Value message = parseJson(readLine(kStopLatency).value_or("")).value_or(Value());
    if (message["number"].integer() != number) continue;
    if (message["event"].text() == "answer") return message["result"];
    if (onPart) onPart(decodeBase64(message["base64"].text()));
  }
  throw Cancelled();
}

void Connection::idle(std::chrono::milliseconds time) {
  for (const auto end = Clock::now() + time; Clock::now() < end; readLine(kStopLatency)) {
    if (stop_.stop_requested()) throw Cancelled();
  }
}

Connection::Stamps Connection::stamps(const std::string& folder) {
  const Value listed = ask("stamps", {{"name", folder}});
  Stamps stamps;
  for (const auto& [name, stamp] : listed.entries()) {
    const fs::path path = name;  // used as a local destination, so it must not escape its folder
    if (path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end()) stamps[name] = stamp.text();
  }
  return stamps;
}

std::optional<std::string> Connection::read(const std::string& name) {
  std::string content;
  if (!ask("read", {{"name", name}}, [&](std::string_view part) { content += part; }).isTrue()) return std::nullopt;
  return content;
}

void Connection::download(const std::string& name, const fs::path& destination) {
  makeFolder(destination.parent_path());
  AtomicFile file(destination);
  if (ask("read", {{"name", name}}, [&](std::string_view part) { file.write(part); }).isTrue()) file.commit();
}

}  // namespace tb
