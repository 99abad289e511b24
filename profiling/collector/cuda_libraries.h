#pragma once

#include <stdexcept>
#include <string>

#include <cupti_activity.h>
#include <cupti_version.h>

namespace tb::collector {

/// Why the GPU cannot be traced, with the remedy.
struct AttachError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Every call that the collector makes into NVIDIA's libraries. They are loaded at run time, and never unloaded.
struct CudaLibraries {
  decltype(&cuDeviceGetName) deviceName = nullptr;
  decltype(&cuDeviceGetUuid) deviceUuid = nullptr;

  decltype(&cuptiGetVersion) version = nullptr;
  decltype(&cuptiGetResultString) resultString = nullptr;
  decltype(&cuptiGetCallbackName) callbackName = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiSetThreadIdType) setThreadIdType = nullptr;
  decltype(&cuptiActivityRegisterTimestampCallback) registerClock = nullptr;
  decltype(&cuptiActivitySetAttribute) setAttribute = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) registerCallbacks = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flushAll = nullptr;
  decltype(&cuptiActivityGetNextRecord) nextRecord = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) droppedRecords = nullptr;

  /// Loads the driver and CUPTI, or throws AttachError. `insideDriver`: cuInit is running, and must not be re-entered.
  static CudaLibraries load(bool insideDriver);

  /// Throws AttachError unless `result` is success.
  void require(CUptiResult result, const char* call) const;
};

}  // namespace tb::collector
