#pragma once

#include <QObject>
#include <functional>
#include <list>
#include <memory>
#include <stop_token>
#include <thread>

#include "core/base/error.h"

namespace tb::ui {

/// Work on another thread, one piece at a time. Only the destructor waits: work that is replaced or abandoned is told
/// to stop, and whatever it still reports is dropped. Declare it last, so that it goes first.
class Job : public QObject {
 public:
  /// Runs a function on the GUI thread, unless the work has been replaced by then.
  using Post = std::function<void(std::function<void()>)>;
  using Work = std::function<void(const std::stop_token& stop, const Post& post)>;
  /// On the GUI thread, last. The error is null if the work ended well or was stopped.
  using Done = std::function<void(const Error* error)>;

  void start(Work work, Done done);
  /// The work still reports, and ends as usual.
  void requestStop();
  void abandon();
  bool isRunning() const { return running_; }

 private:
  std::list<std::jthread> threads_;  // the last is the current one
  unsigned generation_ = 0;
  bool running_ = false;
};

}  // namespace tb::ui
