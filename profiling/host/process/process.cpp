#include "profiling/host/process/process.h"

#include <array>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/error.h"

namespace tb {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kErrorTailBytes = 4096;
constexpr auto kTimeToTidyUp = 5s;

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

/// Starts the command with `channel` as its stdin and stdout, and `errors` as its stderr. Returns 0 or an errno value.
int spawn(pid_t& pid, const std::vector<std::string>& command, int channel, int errors, bool ownSession) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);

  // Its own session, or else a blocked signal, keeps Ctrl-C from reaching it: we decide how it ends.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t blocked;
  sigemptyset(&blocked);
  if (!ownSession) sigaddset(&blocked, SIGINT);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, (ownSession ? POSIX_SPAWN_SETSID : 0) | POSIX_SPAWN_SETSIGMASK);

  std::vector<std::string> words = command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int error = posix_spawnp(&pid, arguments.front(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// The exit status, if the child has ended. It is left a zombie, so that its pid, also the session id, is not reused.
std::optional<int> exitStatus(pid_t pid) {
  siginfo_t info{};
  const bool ended =
      ::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  return ended ? std::optional(info.si_status) : std::nullopt;
}

void killSession(pid_t session) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (pid > 0 && ::getsid(pid) == session) ::kill(pid, SIGKILL);
  }
}

/// Appends one read() to `text`. False at the end of the stream.
bool readInto(int descriptor, std::string& text) {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
  if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, Terminal terminal) {
  // A socket, because writing to one whose peer has died need not raise SIGPIPE.
  std::array<int, 2> channel{};
  std::array<int, 2> errors{};
  require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data()) == 0);
  require(::pipe2(errors.data(), O_CLOEXEC) == 0);
  const int error = spawn(pid_, command, channel[1], errors[1], terminal == Terminal::None);
  ::close(channel[1]);
  ::close(errors[1]);
  channel_ = channel[0];
  errors_ = errors[0];
  if (error != 0) {
    ::close(channel_);
    ::close(errors_);
    throw std::system_error(error, std::generic_category());
  }
}

ChildProcess::~ChildProcess() {
  ::close(channel_);
  if (errors_ >= 0) ::close(errors_);
  ::kill(pid_, SIGTERM);
  const auto deadline = std::chrono::steady_clock::now() + kTimeToTidyUp;
  while (!exitStatus(pid_) && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(2ms);
  ::kill(pid_, SIGKILL);
  killSession(pid_);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool ChildProcess::write(std::string_view bytes, const std::stop_token& stop) {
  while (!bytes.empty()) {
    if (stop.stop_requested()) throw Cancelled();
    const ssize_t count = ::send(channel_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count > 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if ((errno == EAGAIN || errno == EINTR) && !outputEnded_) {
      exchange(50ms, POLLOUT);  // it may be waiting for us to read
    } else {
      return false;
    }
  }
  return true;
}

std::optional<int> ChildProcess::finish(std::chrono::milliseconds wait) {
  ::shutdown(channel_, SHUT_WR);
  const auto deadline = std::chrono::steady_clock::now() + wait;
  while (!exitStatus(pid_) && std::chrono::steady_clock::now() < deadline) {
    exchange(2ms);
    unread_.clear();
  }
  exchange(0ms);
  return exitStatus(pid_);
}

std::optional<std::string> ChildProcess::takeLine() {
  const std::size_t end = unread_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

std::optional<std::string> ChildProcess::readLine(std::chrono::milliseconds wait) {
  if (auto line = takeLine(); line || outputEnded_) return line;
  exchange(wait);
  return takeLine();
}

void ChildProcess::exchange(std::chrono::milliseconds wait, short events) {
  std::array<pollfd, 2> watched{
      {{outputEnded_ ? -1 : channel_, static_cast<short>(POLLIN | events), 0}, {errors_, POLLIN, 0}}};
  if (::poll(watched.data(), watched.size(), static_cast<int>(wait.count())) <= 0) return;
  if (watched[1].revents != 0) {
    if (!readInto(errors_, errorTail_)) ::close(std::exchange(errors_, -1));
    errorTail_.erase(0, errorTail_.size() - std::min(errorTail_.size(), kErrorTailBytes));
  }
  if ((watched[0].revents & ~POLLOUT) != 0) outputEnded_ = !readInto(channel_, unread_);
}

}  // namespace tb
