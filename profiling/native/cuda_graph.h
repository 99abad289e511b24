#pragma once

#include <functional>

namespace tb::native {

class Graph {
 public:
  virtual ~Graph() = default;
  /// Replays the CUDA graph on the current stream.
  virtual void replay() = 0;
};

/// Runs `body` a number of times on a side stream of the current device, then captures it there. The caller owns the
/// graph. It lives in a module that only a CUDA build of torch can load.
extern "C" Graph* tunebench_capture_graph(const std::function<void()>& body, int warmUps);

}  // namespace tb::native
