#include "profiling/host/local/launcher.h"

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/document/json.h"

namespace tb {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{100};

void prependToVariable(const char* name, const fs::path& folder) {
  const std::string rest = environmentVariable(name);
  ::setenv(name, (folder.string() + (rest.empty() ? "" : ":" + rest)).c_str(), 1);
}

/// The process or a descendant that has loaded torch; 0 if none has.
pid_t findTorch(pid_t process) {
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    if (contains(line, "libtorch_python")) return process;
  }
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", process));
  for (pid_t child = 0; children >> child;) {
    if (const pid_t found = findTorch(child); found != 0) return found;
  }
  return 0;
}

bool isRunning(pid_t process) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status);
  return !status.empty() && !status.substr(status.rfind(')')).starts_with(") Z");
}

/// Ends the job if it loads torch without our hooks, which remove `unhooked` before they let torch load.
void watchForHooks(pid_t job, const fs::path& unhooked) {
  for (; isFile(unhooked) && isRunning(job); std::this_thread::sleep_for(kWatchInterval)) {
    const pid_t python = findTorch(job);
    if (python == 0 || !isFile(unhooked)) continue;
    std::fputs(
        "error: The command starts Python without tunebench's hooks, so the settings cannot take effect.\n"
        "       Have it add to PYTHONPATH and not replace it, or call tunebench.attach() in the script.\n",
        stderr);
    for (const pid_t one : {job, python}) ::kill(one, SIGTERM);
    break;
  }
  ::unlink(unhooked.c_str());
}

/// Runs watchForHooks() in a process that is no child of the job, whose own waiting it would confuse.
void startWatcher() {
  std::string unhooked = (fs::temp_directory_path() / "tunebench-launch-XXXXXX").string();
  const int descriptor = ::mkstemp(unhooked.data());
  if (descriptor < 0) throw cannotWrite(unhooked, errno);
  ::close(descriptor);
  ::setenv("TUNEBENCH_UNHOOKED", unhooked.c_str(), 1);
  const pid_t job = ::getpid();
  if (const pid_t middle = ::fork(); middle != 0) {
    if (middle > 0) ::waitpid(middle, nullptr, 0);
    return;
  }
  if (::fork() == 0) {
    ::setsid();
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::close(stream);
    watchForHooks(job, unhooked);
  }
  ::_exit(0);
}

}  // namespace

void launch(const Command& command, const Settings& settings, const std::string& python) {
  std::fflush(nullptr);
  if (contains(python, "/")) prependToVariable("PATH", fs::path(python).parent_path());
  if (settings != Settings()) {
    prependToVariable("PYTHONPATH", sharedFolder() / "python" / "tunebench_runner" / "startup");
    ::setenv("TUNEBENCH_ON_IMPORT", R"({"torch": "tunebench._script.session:start"})", 1);
    ::setenv("TUNEBENCH_SETTINGS", toJsonLine(settings.toValue()).c_str(), 1);
    startWatcher();
  }
  Words words = command.words;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const bool isThere = command.folder.empty() || ::chdir(command.folder.c_str()) == 0;
  if (isThere) ::execvp(words.front().c_str(), arguments.data());
  throw Error(Error::Kind::Unreadable, "command_not_started",
              fmt::format("Cannot {} {}: {}.", isThere ? "start" : "enter",
                          isThere ? words.front() : command.folder.string(), std::strerror(errno)),
              "Check the command. No shell reads it: for pipes or variables, use `sh -c`.");
}

}  // namespace tb
