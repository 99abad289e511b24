#include "profiling/native/tracer.h"

#include <cstdlib>

#include <dlfcn.h>
#ifdef HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

#include "profiling/collector/tunebench_collector.h"
#include "profiling/native/failure.h"

#define COLLECTOR(name) \
  reinterpret_cast<decltype(&tunebench_collector_##name)>(::dlsym(library_, "tunebench_collector_" #name))

namespace tb::native {
namespace {

constexpr const char* kUnavailable = "collector_unavailable";

}  // namespace

Tracer::Tracer(const std::string& library, const std::string& folder, bool onGpu)
    : library_(::dlopen(library.c_str(), RTLD_NOW)) {
  if (library_ == nullptr) throw Failure(kUnavailable, ::dlerror());
  ::setenv("NVTX_INJECTION64_PATH", library.c_str(), 1);
  if (COLLECTOR(start)(folder.c_str()) != 0 || (onGpu && COLLECTOR(attach_gpu)() != 0)) {
    throw Failure(kUnavailable, COLLECTOR(error)());
  }
  pushRange("");
  popRange();
  if (COLLECTOR(has_nvtx)() == 0) throw Failure(kUnavailable, "NVTX did not load it.");
}

void Tracer::begin() const {
  COLLECTOR(begin)();
}

void Tracer::stop() const {
  COLLECTOR(stop)();
}

void pushRange([[maybe_unused]] const char* name) {
#ifdef HAVE_NVTX
  nvtxRangePushA(name);
#endif
}

void popRange() {
#ifdef HAVE_NVTX
  nvtxRangePop();
#endif
}

}  // namespace tb::native
