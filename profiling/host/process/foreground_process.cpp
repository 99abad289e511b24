#include "profiling/host/process/foreground_process.h"

#include <cstring>

#include <fmt/core.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/error.h"

namespace tb {
namespace {

std::vector<char*> pointersTo(Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

Words environmentWith(const std::map<std::string, std::string>& added) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!added.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : added) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

}  // namespace

ForegroundProcess::ForegroundProcess(const Words& command, const std::map<std::string, std::string>& addedEnvironment,
                                     bool outputToErrors) {
  sigemptyset(&watched_);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) sigaddset(&watched_, number);
  sigprocmask(SIG_BLOCK, &watched_, &blockedBefore_);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the exit status would be lost

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (outputToErrors) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blockedBefore_);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  Words arguments = command;
  Words environment = environmentWith(addedEnvironment);
  const int error = posix_spawnp(&pid_, command.front().c_str(), &actions, &attributes, pointersTo(arguments).data(),
                                 pointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return;
  sigprocmask(SIG_SETMASK, &blockedBefore_, nullptr);
  throw Error(Error::Kind::Unreadable, "command_not_started",
              fmt::format("Cannot start {}: {}.", command.front(), std::strerror(error)),
              "Check the command. No shell reads it: for pipes or variables, use `sh -c`.");
}

ForegroundProcess::~ForegroundProcess() {
  constexpr timespec kNow{};
  while (sigtimedwait(&watched_, nullptr, &kNow) > 0) {  // discard signals that came after the command ended
  }
  sigprocmask(SIG_SETMASK, &blockedBefore_, nullptr);
}

std::optional<Ending> ForegroundProcess::wait(std::chrono::milliseconds longest) {
  const timespec limit{longest.count() / 1000, longest.count() % 1000 * 1'000'000};
  siginfo_t info{};
  const int number = sigtimedwait(&watched_, &info, &limit);
  // The terminal sends Ctrl-C and Ctrl-\ to the whole process group, so those need no forwarding.
  const bool typed = (number == SIGINT || number == SIGQUIT) && info.si_code == SI_KERNEL;
  if (number > 0 && number != SIGCHLD && !typed) ::kill(pid_, number);
  int status = 0;
  if (::waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  return WIFSIGNALED(status) ? Ending{128 + WTERMSIG(status), WTERMSIG(status)} : Ending{WEXITSTATUS(status)};
}

int passOn(const Ending& ending) {
  if (ending.signal == 0) return ending.exitCode;
  std::fflush(nullptr);
  constexpr rlimit kNoCore{};  // our core dump would overwrite the command's
  ::setrlimit(RLIMIT_CORE, &kNoCore);
  std::signal(ending.signal, SIG_DFL);
  std::raise(ending.signal);
  return ending.exitCode;
}

}  // namespace tb
