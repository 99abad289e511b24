#include "profiling/collector/cuda_libraries.h"

#include <cstdlib>
#include <vector>

#include <dlfcn.h>

namespace tb::collector {
namespace {

constexpr const char* kNameCupti = "Name the libcupti of your CUDA version in TUNEBENCH_CUPTI_LIBRARY.";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

template <typename Function>
void bind(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  if (function == nullptr) throw AttachError(std::string("The library has no ") + name + ". Use CUDA 12 or later.");
}

/// Loads the driver and returns its CUDA version, such as 12080. Some CUPTI releases crash if there is no device.
int loadDriver(CudaLibraries& libraries, bool insideDriver) {
  const std::string chosen = variable("TUNEBENCH_DRIVER_LIBRARY");
  void* driver = ::dlopen(chosen.empty() ? "libcuda.so.1" : chosen.c_str(), RTLD_NOW);
  if (driver == nullptr) throw AttachError("There is no NVIDIA driver (libcuda.so.1). Check it with nvidia-smi.");
  decltype(&cuInit) initialise = nullptr;
  decltype(&cuDeviceGetCount) countDevices = nullptr;
  decltype(&cuDriverGetVersion) getVersion = nullptr;
  bind(driver, "cuInit", initialise);
  bind(driver, "cuDeviceGetCount", countDevices);
  bind(driver, "cuDriverGetVersion", getVersion);
  bind(driver, "cuDeviceGetName", libraries.deviceName);
  bind(driver, "cuDeviceGetUuid_v2", libraries.deviceUuid);
  int devices = 0;
  if (!insideDriver && (initialise(0) != CUDA_SUCCESS || countDevices(&devices) != CUDA_SUCCESS || devices == 0)) {
    throw AttachError("The NVIDIA driver reports no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  }
  int version = 0;
  getVersion(&version);
  return version;
}

/// Loads CUPTI. A copy that PyTorch has already loaded is preferred, since a second would compete with it.
void* openCupti(int driverVersion) {
  if (const std::string chosen = variable("TUNEBENCH_CUPTI_LIBRARY"); !chosen.empty()) {
    if (void* library = ::dlopen(chosen.c_str(), RTLD_NOW)) return library;
    throw AttachError(std::string("CUPTI cannot be loaded: ") + ::dlerror() + ". " + kNameCupti);
  }
  std::vector<std::string> names{"libcupti.so.13", "libcupti.so.12"};
  for (const std::string& name : names) {
    if (void* library = ::dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD)) return library;
  }
  if (driverVersion < 13000) names.erase(names.begin());
  std::vector<std::string> folders{""};
  for (const std::string& toolkit : {variable("CUDA_HOME"), std::string("/usr/local/cuda")}) {
    if (!toolkit.empty()) folders.insert(folders.end(), {toolkit + "/lib64/", toolkit + "/extras/CUPTI/lib64/"});
  }
  for (const std::string& name : names) {
    for (const std::string& folder : folders) {
      if (void* library = ::dlopen((folder + name).c_str(), RTLD_NOW)) return library;
    }
  }
  throw AttachError(std::string("There is no libcupti in the process, on the library path or in CUDA_HOME. ") +
                    kNameCupti);
}

const char* explain(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return "Another profiler, such as Nsight or torch.profiler, already uses CUPTI in this process. Run without it.";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
      return "This virtual GPU does not support tracing. Use a whole GPU, or one that is passed through.";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "The driver keeps profiling for administrators. Ask for NVreg_RestrictProfilingToAdminUsers=0.";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return "Profiling is turned off for this virtual GPU. Ask the hypervisor's administrator to allow it.";
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_UNKNOWN:
      return "CUPTI cannot work with this driver. Check that nvidia-smi shows a CUDA version as new as PyTorch's.";
    default: return "CUPTI refused to trace. Run `tunebench doctor --self-test`, and report what it prints.";
  }
}

}  // namespace

CudaLibraries CudaLibraries::load(bool insideDriver) {
  CudaLibraries libraries;
  void* cupti = openCupti(loadDriver(libraries, insideDriver));
  bind(cupti, "cuptiGetVersion", libraries.version);
  bind(cupti, "cuptiGetResultString", libraries.resultString);
  bind(cupti, "cuptiGetCallbackName", libraries.callbackName);
  bind(cupti, "cuptiSubscribe", libraries.subscribe);
  bind(cupti, "cuptiUnsubscribe", libraries.unsubscribe);
  bind(cupti, "cuptiSetThreadIdType", libraries.setThreadIdType);
  bind(cupti, "cuptiActivityRegisterTimestampCallback", libraries.registerClock);
  bind(cupti, "cuptiActivitySetAttribute", libraries.setAttribute);
  bind(cupti, "cuptiActivityRegisterCallbacks", libraries.registerCallbacks);
  bind(cupti, "cuptiActivityEnable", libraries.enable);
  bind(cupti, "cuptiActivityDisable", libraries.disable);
  bind(cupti, "cuptiActivityFlushAll", libraries.flushAll);
  bind(cupti, "cuptiActivityGetNextRecord", libraries.nextRecord);
  bind(cupti, "cuptiActivityGetNumDroppedRecords", libraries.droppedRecords);
  return libraries;
}

void CudaLibraries::require(CUptiResult result, const char* call) const {
  if (result == CUPTI_SUCCESS) return;
  const char* name = nullptr;
  if (resultString(result, &name) != CUPTI_SUCCESS || name == nullptr) name = "an error";
  throw AttachError(std::string(explain(result)) + " (" + call + " gave " + name + ", " + std::to_string(result) + ")");
}

}  // namespace tb::collector
