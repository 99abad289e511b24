#include "profiling/host/local_machine.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "profiling/host/probe_cache.h"
#include "profiling/host/process.h"
#include "profiling/host/python_module.h"

namespace tb {

LocalMachine::LocalMachine(std::string python) : python_(std::move(python)) {
  if (python_.empty()) python_ = environmentVariable("TUNEBENCH_PYTHON");
  const fs::path ours = cacheFolder() / "venv" / "bin" / "python";
  if (python_.empty()) python_ = isFile(ours) ? ours.string() : "python3";
  if (contains(python_, "/")) python_ = fs::absolute(python_).string();  // not canonical: a venv's python is a link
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
