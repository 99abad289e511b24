#include "profiling/collector/gpu_session.h"

#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include <unistd.h>

#include "profiling/collector/activity_decoder.h"
#include "profiling/collector/buffer_pool.h"
#include "profiling/collector/spool.h"

namespace tb::collector::gpu {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 100ms;
/// The interval between flushes, and so about how much GPU work is lost if the process is killed.
constexpr Nanoseconds kFlushInterval = 500'000'000;

// KERNEL would serialise the GPU, and GRAPH_TRACE would replace a replay's kernels with one summary.
constexpr CUpti_ActivityKind kNeededKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                               CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
                                               CUPTI_ACTIVITY_KIND_DRIVER};
constexpr CUpti_ActivityKind kOptionalKinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION};

/// Whether this CUPTI version's record layout is known: CUDA 12.1 to 12.9, and 13.0 to 13.5.
bool hasKnownLayout(std::uint32_t version) {
  return (version >= 18 && version <= 28) || (version >= 130000 && version < 130600);
}

/// The CUPTI session. It is never destroyed, since finalising CUPTI has crashed programs with CUDA graphs.
class Session {
 public:
  Session(const CudaLibraries& cuda, bool unknownLayout) : cuda_(cuda), decoder_(cuda_, unknownLayout) {}

  /// The session, or null unless this process (not its parent) has attached, or tried to.
  static Session* current() {
    Session* session = instance;
    return session != nullptr && session->pid_ == ::getpid() ? session : nullptr;
  }

  void start() {
    CUpti_SubscriberHandle subscriber = nullptr;
    // No callback is enabled: subscribing only finds another tool, and keeps later ones out.
    const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
    cuda_.require(cuda_.subscribe(&subscriber, ignore, nullptr), "cuptiSubscribe");
    instance = this;
    try {
      configure();
    } catch (const AttachError&) {
      disable();
      cuda_.unsubscribe(subscriber);
      throw;
    }
    spool::setGpuState(GpuState::Attached);
    // The program's signals are not ours to take.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    drainer_ = std::thread([this] { drainUntilClosed(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    running = true;
  }

  void flush(std::uint32_t flags) {
    const CUptiResult result = cuda_.flushAll(flags);
    drain();
    if (result != CUPTI_SUCCESS && flags != 0) {
      spool::notice("CUPTI could not hand over its last records (error " + std::to_string(result) + ").");
    }
  }

  void finish() {
    const std::lock_guard lock(finishMutex_);
    if (!drainer_.joinable()) return;
    pool_.close();
    drainer_.join();
    if (!ended_) end();
  }

  static inline std::atomic<Session*> instance = nullptr;
  static inline std::atomic<bool> running = false;

 private:
  /// Configures CUPTI and enables activities. The clock and the kind of thread id must be set first.
  void configure() {
    cuda_.require(cuda_.registerClock([] { return static_cast<std::uint64_t>(now()); }),
                  "cuptiActivityRegisterTimestampCallback");
    cuda_.require(cuda_.setThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "cuptiSetThreadIdType");
    std::uint8_t zeroed = 1;
    std::size_t size = sizeof zeroed;
    cuda_.setAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed);  // failing only costs time
    cuda_.require(cuda_.registerCallbacks(giveBuffer, takeBuffer), "cuptiActivityRegisterCallbacks");
    for (const CUpti_ActivityKind kind : kNeededKinds) {
      cuda_.require(cuda_.enable(kind), "cuptiActivityEnable");
      enabled_.push_back(kind);
    }
    for (const CUpti_ActivityKind kind : kOptionalKinds) {
      if (cuda_.enable(kind) == CUPTI_SUCCESS) enabled_.push_back(kind);
    }
  }

  static void giveBuffer(std::uint8_t** buffer, std::size_t* size, std::size_t* mostRecords) {
    *buffer = instance.load()->pool_.acquire();
    *size = *buffer != nullptr ? BufferPool::kBufferBytes : 0;
    *mostRecords = 0;  // as many as fit
  }

  static void takeBuffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                         std::size_t validBytes) {
    Session& session = *instance;
    if (buffer == nullptr || session.pool_.submit({buffer, validBytes})) return;
    std::uint64_t count = 0;
    CUpti_Activity* record = nullptr;
    while (validBytes > 0 && session.cuda_.nextRecord(buffer, validBytes, &record) == CUPTI_SUCCESS) ++count;
    if (now() >= spool::window.begin) spool::countLoss(kDiscarded, count);
    session.pool_.recycle(buffer);
  }

  void drain() {
    const std::lock_guard lock(decoderMutex_);
    while (const auto filled = pool_.take()) {
      decoder_.decode(filled->buffer, filled->validBytes);
      pool_.recycle(filled->buffer);
    }
    std::size_t dropped = 0;  // reading resets it
    if (cuda_.droppedRecords(nullptr, 0, &dropped) == CUPTI_SUCCESS && now() >= spool::window.begin) {
      spool::countLoss(kDroppedByCupti, dropped);
    }
  }

  void drainUntilClosed() {
    pthread_setname_np(pthread_self(), "tunebench");
    Nanoseconds flushedAt = now();
    while (pool_.wait(kPollInterval)) {
      const Nanoseconds time = now();
      if (time >= spool::window.end) disable();
      if (time - kSettlingTime >= spool::window.end) return end();
      if (time >= spool::window.begin && time - flushedAt >= kFlushInterval) {
        flushedAt = time;
        flush(0);
      } else {
        drain();
      }
    }
  }

  void disable() {
    for (const CUpti_ActivityKind kind : std::exchange(enabled_, {})) cuda_.disable(kind);
  }

  void end() {
    disable();
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    spool::setGpuState(GpuState::Finished);
    ended_ = true;
  }

  const CudaLibraries cuda_;
  const pid_t pid_ = ::getpid();
  BufferPool pool_;
  std::mutex decoderMutex_;  // CUPTI's callbacks never take it
  ActivityDecoder decoder_;
  std::mutex finishMutex_;
  std::thread drainer_;
  std::vector<CUpti_ActivityKind> enabled_;  // these two are the drainer's while it runs
  bool ended_ = false;
};

}  // namespace

void attach(bool insideDriver) {
  if (Session::running) return;
  const CudaLibraries cuda = CudaLibraries::load(insideDriver);
  if (Session::running) return;  // loading initialised the driver, which injected this library
  std::uint32_t version = 0;
  cuda.require(cuda.version(&version), "cuptiGetVersion");
  (new Session(cuda, !hasKnownLayout(version)))->start();
  if (!hasKnownLayout(version)) {
    spool::notice("This collector was not checked against CUPTI's API version " + std::to_string(version) +
                  ". Records with implausible times are left out.");
  }
  std::atexit(finish);
}

void flush() {
  if (Session::running && Session::current() != nullptr) Session::current()->flush(0);
}

void finish() {
  if (Session* session = Session::current()) session->finish();
}

}  // namespace tb::collector::gpu
