#pragma once

#include <chrono>
#include <csignal>
#include <map>
#include <optional>

#include <sys/types.h>

#include "core/base/text.h"

namespace tb {

struct Ending {
  int exitCode = 0;
  int signal = 0;  // 0 if it exited by itself
};

/// A user's command, run with our terminal and streams. While this object lives, signals sent to us are forwarded to
/// it. The program must have no other thread.
class ForegroundProcess {
 public:
  /// Starts the command, searching PATH and using no shell. Throws Error.
  ForegroundProcess(const Words& command, const std::map<std::string, std::string>& addedEnvironment,
                    bool outputToErrors);
  ~ForegroundProcess();
  ForegroundProcess(const ForegroundProcess&) = delete;
  ForegroundProcess& operator=(const ForegroundProcess&) = delete;

  /// Waits for the command to end. Empty if it is still running after about `longest`.
  std::optional<Ending> wait(std::chrono::milliseconds longest);

 private:
  pid_t pid_ = 0;
  sigset_t watched_{};
  sigset_t blockedBefore_{};
};

/// Mirrors the command's ending, so that a shell or scheduler sees no difference: raises the same signal, or else
/// returns the status to exit with.
int passOn(const Ending& ending);

}  // namespace tb
