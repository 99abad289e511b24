#pragma once

#include <string>

namespace tb::native {

/// The collector, loaded into this process. Make it before the first NVTX call and before any capture. Throws Failure.
class Tracer {
 public:
  Tracer(const std::string& library, const std::string& folder, bool onGpu);

  void begin() const;
  void stop() const;

 private:
  void* library_;
};

void pushRange(const char* name);
void popRange();

}  // namespace tb::native
