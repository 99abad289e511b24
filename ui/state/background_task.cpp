#include "ui/state/background_task.h"

#include <optional>

#include "core/base/unexpected.h"

namespace tb::ui {

void BackgroundTask::start(Work work, Done done) {
  abandon();
  running_ = true;
  const auto thread = threads_.emplace(threads_.end());
  const Post post = [this, generation = generation_](std::function<void()> function) {
    const auto ifCurrent = [this, generation, function = std::move(function)] {
      if (generation == generation_) function();
    };
    QMetaObject::invokeMethod(this, ifCurrent, Qt::QueuedConnection);
  };
  *thread =
      std::jthread([this, thread, post, work = std::move(work), done = std::move(done)](const std::stop_token& stop) {
        std::optional<Error> failure;
        try {
          work(stop, post);
        } catch (const Error& error) {
          failure = error;
        } catch (const std::exception& error) {
          if (dynamic_cast<const Cancelled*>(&error) == nullptr) failure = asError(error);
        }
        post([this, done, failure] {
          running_ = false;
          done(failure ? &*failure : nullptr);
        });
        QMetaObject::invokeMethod(this, [this, thread] { threads_.erase(thread); }, Qt::QueuedConnection);
      });
}

void BackgroundTask::requestStop() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

void BackgroundTask::abandon() {
  requestStop();
  ++generation_;
  running_ = false;
}

}  // namespace tb::ui
