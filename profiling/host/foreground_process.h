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

/// Someone's command, with our terminal and streams. While this lives, the signals that others send us go to it
/// instead. The program must have no other thread.
class ForegroundProcess {
 public:
  /// Searches PATH, and uses no shell. Throws Error.
  ForegroundProcess(const Words& command, const std::map<std::string, std::string>& addedEnvironment,
                    bool outputToErrors);
  ~ForegroundProcess();
  ForegroundProcess(const ForegroundProcess&) = delete;
  ForegroundProcess& operator=(const ForegroundProcess&) = delete;

  /// Empty if it is still running after about that long.
  std::optional<Ending> wait(std::chrono::milliseconds longest);

 private:
  pid_t pid_ = 0;
  sigset_t watched_{};
  sigset_t blockedBefore_{};
};

/// Ends this program as that one ended, so that a shell or scheduler sees no difference. Gives the status to exit with,
/// unless a signal ends it first.
int passOn(const Ending& ending);

}  // namespace tb
