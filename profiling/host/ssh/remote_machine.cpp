#include "profiling/host/ssh/remote_machine.h"

#include <random>

#include <fmt/core.h>

#include "core/document/json.h"
#include "core/document/scripts/shell_words.h"
#include "profiling/host/local/probe_cache.h"
#include "profiling/host/process/python_module.h"
#include "profiling/host/ssh/upload_set.h"

namespace tb {
namespace {

using namespace std::chrono_literals;

std::string escaped(const std::string& text) {
  const std::string quoted = toJsonLine(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string withPrefix(std::string json, const std::string& old, const std::string& wanted) {
  const std::string from = escaped(old);
  const std::string to = escaped(wanted);
  for (std::size_t at = 0; !from.empty() && (at = json.find(from, at)) != std::string::npos; at += to.size())
    json.replace(at, from.size(), to);
  return json;
}

class RemoteModule : public LineStream {
 public:
  RemoteModule(std::unique_ptr<Connection> connection, const Placement& placement, Words command, const Launch& launch)
      : connection_(std::move(connection)) {
    const std::string runner = send(*connection_, runnerParcel(*connection_), launch.onProgress);
    const UploadSet files = launch.study != nullptr ? studyParcel(*launch.study, placement.alsoSend) : UploadSet();
    prefix_ = send(*connection_, files, launch.onProgress);
    const Words module =
        moduleCommand(connection_->fact("python"), runner + "/share/tunebench", launch.module, launch.arguments);
    command.insert(command.end(), module.begin(), module.end());
    if (!launch.output.empty()) command.push_back(fmt::format("--out={}/{}", connection_->fact("jobs"), output_));
    connection_->tell("start", {{"command", command}, {"folder", prefix_ + fs::current_path().string()}});
  }

  void writeLine(const std::string& line) override { connection_->writeLine(line); }

  std::optional<std::string> readLine(std::chrono::milliseconds wait) override {
    auto line = ended_ ? std::nullopt : connection_->readLine(wait);
    if (!line) return std::nullopt;
    if (!line->starts_with(R"({"event": "answer")")) return withoutPrefix(std::move(*line), prefix_);
    ended_ = true;
    connection_->idle(200ms);  // lets the rest of its stderr arrive
    return std::nullopt;
  }

  bool outputEnded() const override { return ended_; }
  const std::string& errorTail() const override { return connection_->errorTail(); }
  std::string pathPrefix() const override { return prefix_; }

  /// Waits for the module to end, and downloads its output folder. Returns the reply with that folder's local path.
  Value fetchOutput(const Value& reply, const fs::path& destination, const std::stop_token& stop) {
    for (; !ended_; readLine(50ms)) {
      if (stop.stop_requested()) throw Cancelled();
    }
    for (const auto& file : connection_->stamps(output_))
      connection_->download(output_ + "/" + file.first, destination / file.first);
    connection_->ask("remove", {{"name", output_}});
    const std::string there = connection_->fact("jobs") + "/" + output_;
    return parseJson(withPrefix(toJsonLine(reply), there, fs::absolute(destination).string())).value_or(reply);
  }

 private:
  std::unique_ptr<Connection> connection_;
  std::string prefix_;
  std::string output_ = uniqueJobName();
  bool ended_ = false;
};

}  // namespace

std::string RemoteMachine::python() const {
  const std::string named = placement_.python.empty() ? "python3" : placement_.python;
  return placement_.host.empty() ? named : placement_.host + ":" + named;
}

Capabilities RemoteMachine::knownCapabilities() const {
  const auto probe = loadProbe(placement_);
  return probe ? Capabilities::fromProbe(*probe) : Capabilities::builtIn();
}

RunResult RemoteMachine::run(const RunRequest& request, const RunObserver& observer,
                             const std::stop_token& stop) const {
  bool hasResult = false;
  RunObserver watching = observer;
  watching.onResult = [&](const RunResult& result) {
    hasResult = true;
    if (observer.onResult) observer.onResult(result);
  };
  try {
    return ServerMachine::run(request, watching, stop);
  } catch (const Error& error) {
    if (error.code() != kConnectionLostCode || !hasResult) throw;
    throw Error(error.kind(), error.code(), error.what(),
                fmt::format("What was finished is kept. Go on with `tunebench resume {} --host {}{}`.",
                            quoteForShell(request.resultFolder.string()), placement_.host,
                            placement_.python.empty() ? "" : " --python " + quoteForShell(placement_.python)));
  }
}

Value RemoteMachine::runModule(const Launch& launch, const std::stop_token& stop) const {
  return runModuleUnder({}, launch, stop);
}

Value RemoteMachine::runModuleUnder(const Words& wrapper, const Launch& launch, const std::stop_token& stop) const {
  RemoteModule module(connect(launch.onProgress, stop), placement_, wrapper, launch);
  if (launch.onProgress) launch.onProgress({"", wrapper.empty() ? "starting" : kQueued});
  const Value reply = awaitReply(module, python(), launch.module, launch.onProgress, stop);
  return launch.output.empty() ? reply : module.fetchOutput(reply, launch.output, stop);
}

std::unique_ptr<LineStream> RemoteMachine::start(const Launch& launch, const std::stop_token& stop) const {
  return std::make_unique<RemoteModule>(connect(launch.onProgress, stop), placement_, Words(), launch);
}

std::unique_ptr<Connection> RemoteMachine::connect(const std::function<void(const Progress&)>& onProgress,
                                                   const std::stop_token& stop) const {
  if (onProgress && !placement_.host.empty()) onProgress({"", kConnecting, 0, 0, placement_.host});
  return std::make_unique<Connection>(placement_, terminal_, stop);
}

void RemoteMachine::remember(const Value& probe) const {
  storeProbe(placement_, probe);
}

ServerMachine::Site RemoteMachine::site(const std::string& /*device*/) const {
  return {{{"host", placement_.host}}};
}

std::string uniqueJobName() {
  std::random_device random;
  return fmt::format("tunebench-{:08x}{:08x}", random(), random());
}

std::string withoutPrefix(std::string json, const std::string& prefix) {
  return withPrefix(std::move(json), prefix, "");
}

}  // namespace tb
