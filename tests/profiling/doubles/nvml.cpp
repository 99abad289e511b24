#include <cstring>

#include "tests/profiling/doubles/nvidia_double.h"

namespace {

constexpr int kNotFound = 6;

/// nvmlProcessInfo_v2_t.
struct ProcessInfo {
  unsigned pid;
  unsigned long long usedGpuMemory;
  unsigned gpuInstanceId;
  unsigned computeInstanceId;
};

/// nvmlProcessUtilizationSample_t.
struct Utilisation {
  unsigned pid;
  unsigned long long timeStamp;
  unsigned smUtil;
  unsigned memUtil;
  unsigned encUtil;
  unsigned decUtil;
};

unsigned smPercent = 0;

struct {
  unsigned long long throttleReasons;
  unsigned clockMhz;
  unsigned firstPid;
  unsigned processes;
} health;

unsigned long long millijoules = 0;
int computeMode = 0;

}  // namespace

extern "C" {

void double_set_health(unsigned long long throttleReasons, unsigned clockMhz, unsigned firstPid, unsigned processes) {
  health = {throttleReasons, clockMhz, firstPid, processes};
}

void double_set_compute_mode(int mode) {
  computeMode = mode;
}

void double_set_utilisation(unsigned percent) {
  smPercent = percent;
}

int nvmlDeviceGetProcessUtilization(void* /*device*/, void* list, unsigned* count, unsigned long long since) {
  *count = health.processes;
  for (unsigned index = 0; index < *count; ++index)
    static_cast<Utilisation*>(list)[index] = {health.firstPid + index, since + 1, smPercent, 0, 0, 0};
  return 0;
}

int nvmlInit_v2() {
  return 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return 0;
}

int nvmlSystemGetCudaDriverVersion(int* version) {
  *version = 11080;
  return 0;
}

int nvmlDeviceGetComputeMode(void* /*device*/, int* mode) {
  *mode = computeMode;
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  *device = &health;
  return std::strcmp(uuid, "GPU-double") == 0 ? 0 : kNotFound;
}

int nvmlDeviceGetClockInfo(void* device, int /*type*/, unsigned* clock) {
  *clock = health.clockMhz;
  return device == &health ? 0 : kNotFound;
}

// Only its older name, as in drivers before 535.
int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*device*/, unsigned long long* reasons) {
  *reasons = health.throttleReasons;
  return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(void* /*device*/, unsigned long long* energy) {
  *energy = millijoules += 600'000;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void* /*device*/, unsigned* count, void* list) {
  *count = health.processes;
  for (unsigned index = 0; index < *count; ++index)
    static_cast<ProcessInfo*>(list)[index] = {health.firstPid + index, 1, 0, 0};
  return 0;
}
}
