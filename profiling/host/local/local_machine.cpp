#include "profiling/host/local/local_machine.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "profiling/host/local/probe_cache.h"
#include "profiling/host/process/process.h"
#include "profiling/host/process/python_module.h"

namespace tb {
namespace {

/// The program's path, as a shell in `folder` would find it; empty if there is none.
fs::path findProgram(const std::string& name, const fs::path& folder) {
  if (contains(name, "/")) return (folder / name).lexically_normal();
  for (const std::string& entry : split(environmentVariable("PATH"), ':')) {
    if (fs::path path = folder / entry / name; isFile(path)) return path;
  }
  return {};
}

/// The command's program if that is Python, or the Python in its first line, as for torchrun, or else the PATH's.
std::string interpreterOf(const Command& command) {
  const auto isPython = [](const fs::path& path) {
    return path.filename().string().starts_with("python") && isFile(path);
  };
  const fs::path program = findProgram(command.fromProgram().front(), command.folder);
  if (isPython(program)) return program.string();
  const std::string head = isFile(program) ? readHead(program, 4096) : "";
  const fs::path named = head.starts_with("#!") ? trimmed(firstLine(head).substr(2)) : "";
  return isPython(named) ? named.string() : "python3";
}

}  // namespace

LocalMachine::LocalMachine(std::string python) : python_(std::move(python)) {
  if (python_.empty()) python_ = environmentVariable("TUNEBENCH_PYTHON");
  isChosen_ = !python_.empty();
  if (python_.empty()) python_ = environmentVariable("TUNEBENCH_INSTALLED_FOR");  // set by the wheel's entry point
  const fs::path ours = cacheFolder() / "venv" / "bin" / "python";
  if (python_.empty()) python_ = isFile(ours) ? ours.string() : "python3";
  if (contains(python_, "/")) python_ = fs::absolute(python_).string();  // not canonical: a venv's python is a link
}

std::string LocalMachine::pythonFor(const ModelSource& model) const {
  return isChosen_ || !model.isCommand() ? python_ : interpreterOf(model.command());
}

ModelInfo LocalMachine::inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                                const std::stop_token& stop) const {
  const std::string own = pythonFor(model);
  return own == python_ ? ServerMachine::inspect(model, conditions, trusted, stop)
                        : LocalMachine(own).inspect(model, conditions, trusted, stop);
}

RunResult LocalMachine::run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const {
  const Study study = readRunnableStudy(request, knownCapabilities());
  const std::string own = study.model ? pythonFor(*study.model) : python_;
  return own == python_ ? ServerMachine::run(request, observer, stop) : LocalMachine(own).run(request, observer, stop);
}

Capabilities LocalMachine::knownCapabilities() const {
  const auto probe = loadProbe(python_);
  return probe ? Capabilities::fromProbe(*probe) : Capabilities::builtIn();
}

Value LocalMachine::runModule(const Launch& launch, const std::stop_token& stop) const {
  return awaitReply(*start(launch, stop), python_, launch.module, launch.onProgress, stop);
}

std::unique_ptr<LineStream> LocalMachine::start(const Launch& launch, const std::stop_token& /*stop*/) const {
  Words command = moduleCommand(python_, sharedFolder(), launch.module, launch.arguments);
  if (!launch.output.empty()) command.push_back("--out=" + launch.output.string());
  try {
    return std::make_unique<ChildProcess>(command);
  } catch (const std::system_error& error) {
    throw Error(Error::Kind::Invalid, "no_python", fmt::format("Cannot start {}: {}.", python_, error.code().message()),
                kChoosePython);
  }
}

void LocalMachine::remember(const Value& probe) const {
  storeProbe(python_, probe);
}

}  // namespace tb
