#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <unistd.h>

#include "tests/profiling/doubles/nvidia_double.h"

#define REAL(name) reinterpret_cast<decltype(&name)>(::dlsym(realLibrary(), #name))

namespace {

void* realLibrary() {
  static void* const kLibrary = ::dlopen(std::getenv("DOUBLE_REAL_CUPTI"), RTLD_NOW);
  return kLibrary;
}

struct State {
  std::mutex mutex;  // held while the collector's callbacks run, so that calling CUPTI from those would deadlock
  std::map<std::string, CUptiResult> failures;
  std::string calls;
  std::uint32_t version = CUPTI_API_VERSION;
  std::set<CUpti_ActivityKind> enabled;
  std::map<CUpti_ActivityKind, std::size_t> strides;
  std::map<std::string, std::uint32_t> callbackIds;
  std::set<std::string> names;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
  std::atomic<CUpti_TimestampCallbackFunc> clock = nullptr;
  std::atomic<bool> systemThreadIds = false;
  std::atomic<std::size_t> dropped = 0;
  std::atomic<std::uint32_t> lastCorrelation = 0;
  std::atomic<int> devices = 1;
  std::atomic<bool> held = false;
};

State& state() {
  static State& instance = *new State;
  return instance;
}

template <typename Effect>
CUptiResult scripted(const std::string& call, Effect effect) {
  const std::lock_guard lock(state().mutex);
  state().calls += call + " ";
  if (const auto failure = state().failures.find(call); failure != state().failures.end()) return failure->second;
  effect();
  return CUPTI_SUCCESS;
}

void handOver() {
  if (state().buffer != nullptr) state().complete(nullptr, 0, state().buffer, state().size, state().used);
  state().buffer = nullptr;
}

/// How far the real library steps over a record, which differs between its releases.
std::size_t strideOf(CUpti_ActivityKind kind) {
  std::size_t& stride = state().strides[kind];
  if (stride != 0) return stride;
  std::vector<std::uint64_t> probe(256, kind);
  auto* bytes = reinterpret_cast<std::uint8_t*>(probe.data());
  CUpti_Activity* record = nullptr;
  for (int step = 0; step < 2; ++step) cuptiActivityGetNextRecord(bytes, probe.size() * 8, &record);
  return stride = static_cast<std::size_t>(reinterpret_cast<std::uint8_t*>(record) - bytes);
}

template <typename Record, typename Fill>
void add(CUpti_ActivityKind kind, const DoubleWork& work, Fill fill) {
  State& cupti = state();
  const std::lock_guard lock(cupti.mutex);
  if (!cupti.enabled.contains(kind)) return;
  const std::size_t stride = strideOf(kind);
  if (cupti.used + stride > cupti.size) handOver();
  if (cupti.buffer == nullptr) {
    std::size_t mostRecords = 0;
    cupti.request(&cupti.buffer, &cupti.size, &mostRecords);
    cupti.used = 0;
  }
  auto& record = *reinterpret_cast<Record*>(cupti.buffer + cupti.used);
  cupti.used += stride;
  record.kind = kind;
  record.start = work.start;
  record.end = work.end;
  record.correlationId = work.correlation;
  if constexpr (requires { record.graphId; }) {
    record.deviceId = work.device;
    record.graphId = work.graph;
    record.graphNodeId = work.graphNode;
  }
  if constexpr (requires { record.streamId; }) {
    record.contextId = work.device + 1;
    record.streamId = work.stream;
  }
  fill(record);
}

std::uint32_t callbackIdOf(CUpti_CallbackDomain domain, const std::string& name) {
  std::uint32_t& id = state().callbackIds[name];
  for (std::uint32_t tried = 1; id == 0 && tried < 2000; ++tried) {
    const char* known = nullptr;
    if (cuptiGetCallbackName(domain, tried, &known) != CUPTI_SUCCESS || known == nullptr) continue;
    if (known == name || std::string_view(known).starts_with(name + "_v")) id = tried;
  }
  return id;
}

std::uint64_t timestamp() {
  if (const auto clock = state().clock.load()) return clock();
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuInit(unsigned /*flags*/) {
  return state().devices > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = state().devices;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  while (state().held) std::this_thread::yield();
  std::strncpy(name, "Double", static_cast<std::size_t>(length));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  *uuid = {{static_cast<char>(device)}};
  return CUDA_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return REAL(cuptiGetResultString)(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  return REAL(cuptiGetCallbackName)(domain, id, name);
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t validBytes, CUpti_Activity** record) {
  static const auto kReal = REAL(cuptiActivityGetNextRecord);
  return kReal(buffer, validBytes, record);
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  return scripted("version", [&] { *version = state().version; });
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc /*callback*/, void* /*data*/) {
  return scripted("subscribe", [] {});
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  return scripted("unsubscribe", [] {});
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  return scripted("threads", [&] { state().systemThreadIds = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM; });
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return scripted("clock", [&] { state().clock = clock; });
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*attribute*/, std::size_t* /*size*/, void* /*value*/) {
  return scripted("attribute", [] {});
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return scripted("buffers", [&] {
    state().request = request;
    state().complete = complete;
  });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return scripted("enable", [&] { state().enabled.insert(kind); });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return scripted("disable", [&] { state().enabled.erase(kind); });
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  return scripted(flags == 0 ? "flush" : "force", handOver);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/, std::size_t* dropped) {
  *dropped = state().dropped.exchange(0);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void double_fail(const char* call, int result) {
  state().failures[call] = static_cast<CUptiResult>(result);
}
void double_set_version(std::uint32_t version) {
  state().version = version;
}
void double_set_devices(int count) {
  state().devices = count;
}
void double_drop(std::uint64_t records) {
  state().dropped += records;
}
void double_hold(int held) {
  state().held = held != 0;
}

const char* double_calls() {
  thread_local std::string copy;
  const std::lock_guard lock(state().mutex);
  return (copy = state().calls).c_str();
}

void double_hand_over() {
  const std::lock_guard lock(state().mutex);
  handOver();
}

void double_kernel(const char* name, const DoubleWork* work) {
  add<CUpti_ActivityKernel9>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, *work, [&](auto& kernel) {
    kernel.name = name != nullptr ? state().names.emplace(name).first->c_str() : nullptr;
    kernel.gridX = 4, kernel.gridY = 2, kernel.gridZ = 1;
    kernel.blockX = 128, kernel.blockY = 1, kernel.blockZ = 1;
    kernel.registersPerThread = 32;
    kernel.staticSharedMemory = 1024, kernel.dynamicSharedMemory = 2048;
  });
}

void double_copy(int direction, std::uint64_t bytes, const DoubleWork* work) {
  add<CUpti_ActivityMemcpy5>(CUPTI_ACTIVITY_KIND_MEMCPY, *work, [&](auto& copy) {
    copy.copyKind = static_cast<std::uint8_t>(direction);
    copy.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    copy.bytes = bytes;
  });
}

void double_memset(std::uint64_t bytes, const DoubleWork* work) {
  add<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, *work, [&](auto& memset) {
    memset.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    memset.bytes = bytes;
  });
}

void double_sync(const DoubleWork* work) {
  add<CUpti_ActivitySynchronization>(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, *work, [](auto& sync) {
    sync.type = CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE;
  });
}

void double_call(const char* name, std::uint32_t thread, const DoubleWork* work) {
  const bool runtime = std::string_view(name).starts_with("cuda");
  add<CUpti_ActivityAPI>(runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER, *work, [&](auto& call) {
    call.cbid = callbackIdOf(runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, name);
    call.threadId = thread;
  });
}

void double_launch(const char* call, const char* kernel, std::uint32_t graph, int kernels) {
  DoubleWork work{timestamp(), timestamp(), ++state().lastCorrelation, 0, 7, graph, 0};
  const auto thread =
      state().systemThreadIds ? static_cast<std::uint32_t>(::gettid()) : static_cast<std::uint32_t>(::pthread_self());
  double_call(call, thread, &work);
  for (int index = 0; index < kernels; ++index) {
    work.start = timestamp();
    work.end = timestamp();
    work.graphNode = graph == 0 ? 0 : std::uint64_t{graph} << 32U | static_cast<unsigned>(index);
    double_kernel(kernel, &work);
  }
}
}
