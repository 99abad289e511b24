#pragma once

#include <QObject>
#include <functional>
#include <list>
#include <memory>
#include <stop_token>
#include <thread>

#include "core/base/error.h"

namespace tb::ui {

/// Runs one task at a time on another thread. Only the destructor waits: a replaced or abandoned task is told to stop,
/// and its later reports are dropped. Declare it as the last member, so that it is destroyed first.
class BackgroundTask : public QObject {
 public:
  /// Runs a function on the GUI thread, unless the work has been replaced by then.
  using Post = std::function<void(std::function<void()>)>;
  using Work = std::function<void(const std::stop_token& stop, const Post& post)>;
  /// Called on the GUI thread when the work ends. The error is null if it succeeded or was stopped.
  using Done = std::function<void(const Error* error)>;

  void start(Work work, Done done);
  /// Asks the work to stop. Unlike after abandon(), its posts and `done` still arrive.
  void requestStop();
  void abandon();
  bool isRunning() const { return running_; }

 private:
  std::list<std::jthread> threads_;  // the last is the current one
  unsigned generation_ = 0;
  bool running_ = false;
};

}  // namespace tb::ui
