#pragma once

#include <cstdint>

// Stands in for the driver, CUPTI and NVML. Records are CUPTI's own structs, and the real library named in
// DOUBLE_REAL_CUPTI steps through them. These calls script it, from any thread.
extern "C" {

struct DoubleWork {
  std::uint64_t start;
  std::uint64_t end;
  std::uint32_t correlation;
  std::uint32_t device;
  std::uint32_t stream;
  std::uint32_t graph;
  std::uint64_t graphNode;
};

/// Makes one CUPTI call give that result from now on.
void double_fail(const char* call, int result);
void double_set_version(std::uint32_t version);
void double_set_devices(int count);
/// The CUPTI calls so far, between spaces.
const char* double_calls();

// A record is dropped without a word unless its kind is enabled, as CUPTI does.
void double_kernel(const char* name, const DoubleWork* work);
void double_copy(int direction, std::uint64_t bytes, const DoubleWork* work);
void double_memset(std::uint64_t bytes, const DoubleWork* work);
void double_sync(const DoubleWork* work);
/// Names that begin with "cuda" are the runtime's, and others the driver's.
void double_call(const char* name, std::uint32_t thread, const DoubleWork* work);
/// A call on this thread and its kernel, now, by the clock and the kind of thread id that were chosen.
void double_launch(const char* call, const char* kernel, std::uint32_t graph, int kernels);
void double_drop(std::uint64_t records);
/// Hands over the buffer that is being filled.
void double_hand_over();
/// While held, asking for a device's name blocks, and with it the thread that decodes.
void double_hold(int held);

// Through NVTX's own headers, as a program's calls would go.
void double_push(const char* name);
void double_pop();
void double_use_every_nvtx_call();

void double_set_health(unsigned long long throttleReasons, unsigned clockMhz, unsigned firstPid, unsigned processes);
}
