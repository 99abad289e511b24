#pragma once

#include <csignal>
#include <stop_token>
#include <thread>

namespace tb::cli {

/// While it lives, Ctrl-C, SIGTERM and SIGHUP request a stop rather than end the program. Make it before other threads.
class Interruption {
 public:
  Interruption() {
    sigemptyset(&signals_);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN || number == SIGINT) sigaddset(&signals_, number);  // nohup ignores SIGHUP
    }
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    waiter_ = std::jthread([this](const std::stop_token& done) {
      constexpr timespec kWait{0, 50'000'000};
      while (!done.stop_requested()) {
        const int number = sigtimedwait(&signals_, nullptr, &kWait);
        if (number == SIGHUP && !source_.stop_requested()) hangUp_.request_stop();
        if (number > 0) source_.request_stop();
      }
    });
  }
  ~Interruption() {
    waiter_ = {};
    pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  }

  std::stop_token token() const { return source_.get_token(); }
  /// Requested just before token() on SIGHUP, which means that the terminal has closed.
  std::stop_token hangUpToken() const { return hangUp_.get_token(); }

 private:
  sigset_t signals_{};
  std::stop_source source_;
  std::stop_source hangUp_;
  std::jthread waiter_;
};

}  // namespace tb::cli
