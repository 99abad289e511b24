// Everything that the library exports. Nothing happens when it is merely loaded.

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "profiling/collector/gpu_session.h"
#include "profiling/collector/nvtx_handlers.h"
#include "profiling/collector/offline/chrome_trace.h"
#include "profiling/collector/spool.h"
#include "profiling/collector/tunebench_collector.h"

namespace {

using namespace tb::collector;

std::atomic<bool> hasNvtx = false;
thread_local std::string lastError;

template <typename Action>
int guarded(Action action) noexcept {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    lastError = error.what();
    return 1;
  }
}

Nanoseconds timeIn(const char* variable, Nanoseconds otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtoll(text, nullptr, 10) : otherwise;
}

/// Applies `tunebench record`'s environment variables once. Returns whether they were set.
bool followEnvironment() {
  static const bool kRecorded = [] {
    const char* folder = std::getenv(kFolderVariable);
    if (folder == nullptr || !spool::chooseFolder(folder)) return false;
    spool::window.end = timeIn(kEndVariable, kNever);
    spool::window.begin = timeIn(kBeginVariable, 0);
    return true;
  }();
  return kRecorded;
}

void exportTo(const std::string& folder, const std::string& traceFile) {
  const std::string partial = traceFile + ".partial";
  try {
    std::ofstream out(partial, std::ios::binary);
    writeChromeTrace(folder, [&](std::string_view text) { out << text; });
    out.close();
    if (!out) throw std::runtime_error(traceFile + " cannot be written. Check its folder, and the free space.");
    std::filesystem::rename(partial, traceFile);
  } catch (const std::exception&) {
    std::remove(partial.c_str());
    throw;
  }
}

}  // namespace

extern "C" {

int tunebench_collector_abi() {
  return 1;
}

const char* tunebench_collector_error() {
  return lastError.c_str();
}

int tunebench_collector_start(const char* folder) {
  return guarded([&] {
    if (folder == nullptr || !std::filesystem::is_directory(folder)) {
      throw std::runtime_error("The collector's folder does not exist. Make it first.");
    }
    if (followEnvironment() || !spool::chooseFolder(std::filesystem::absolute(folder))) {
      throw std::runtime_error("This process is recorded already. Use a new process for each trace.");
    }
    if (const int error = spool::create()) {
      throw std::runtime_error(std::string(folder) + " cannot be written: " + std::strerror(error) + ".");
    }
  });
}

int tunebench_collector_attach_gpu() {
  return guarded([] {
    if (!spool::hasFolder()) throw std::runtime_error("Call tunebench_collector_start first.");
    gpu::attach(false);
  });
}

void tunebench_collector_begin() {
  guarded([] {
    gpu::flush();  // so that the losses of the warm-up are not counted
    spool::window.begin = now();
  });
}

void tunebench_collector_stop() {
  guarded([] {
    gpu::finish();
    spool::closeWindow();
  });
}

int tunebench_collector_has_nvtx() {
  return hasNvtx ? 1 : 0;
}

int tunebench_collector_export(const char* folder, const char* trace_file) {
  return guarded([&] {
    if (folder == nullptr || trace_file == nullptr) throw std::runtime_error("Name a folder and a trace file.");
    exportTo(folder, trace_file);
  });
}

/// NVTX calls it once for each shared object that uses NVTX. Non-zero is success.
int InitializeInjectionNvtx2(const void* (*getExportTable)(unsigned)) {
  bool installed = false;
  guarded([&] {
    followEnvironment();
    installed = installNvtxHandlers(getExportTable);
  });
  if (installed) hasNvtx = true;
  return installed ? 1 : 0;
}

/// The driver calls it from cuInit, if CUDA_INJECTION64_PATH names this library. The program runs whatever happens.
int InitializeInjection() {
  const int failed = guarded([] {
    if (followEnvironment() && now() < spool::window.end && spool::create() == 0) gpu::attach(true);
  });
  if (failed != 0) guarded([] { spool::notice("The GPU was not traced. " + lastError); });
  return 1;
}
}
