#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "profiling/collector/cuda_libraries.h"
#include "profiling/collector/spool_format.h"

namespace tb::collector {

/// Turns CUPTI's buffers into spool records. It reads only the fields of CUDA 12.0's structs, which later ones keep in
/// place, and lets the loaded library step from record to record, as their sizes do change. For one thread at a time.
class ActivityDecoder {
 public:
  /// With `unknownLayout`, a record's times must be near the present before its pointers are followed.
  ActivityDecoder(const CudaLibraries& cuda, bool unknownLayout) : cuda_(cuda), unknownLayout_(unknownLayout) {}

  void decode(std::uint8_t* buffer, std::size_t validBytes);

 private:
  struct KnownName {
    std::string text;
    std::uint32_t id = 0;
  };

  template <typename Record>
  bool admits(const Record& record) const;
  template <typename Record>
  Work workOf(const Record& record);
  void take(const CUpti_ActivityKernel9& kernel);
  template <typename Copy>
  void takeCopy(const Copy& copy, std::uint32_t runtimeCorrelation);
  void take(const CUpti_ActivityMemset4& memset);
  void take(const CUpti_ActivitySynchronization& sync);
  void take(const CUpti_ActivityAPI& call);

  std::uint32_t addName(std::string_view text);
  std::uint32_t nameOf(const char* text);
  /// The name id of an API call, or 0 for a call that is not worth recording.
  std::uint32_t nameOfCall(CUpti_CallbackDomain domain, std::uint32_t callback);
  void describeDevice(std::uint32_t ordinal);

  const CudaLibraries& cuda_;
  bool unknownLayout_;
  Nanoseconds attachedAt_ = now();
  std::uint32_t lastName_ = 0;
  std::unordered_map<const char*, KnownName> namesByAddress_;
  std::unordered_map<std::uint64_t, std::uint32_t> callNames_;
  std::unordered_map<std::uint32_t, std::uint32_t> copyNames_;
  std::set<std::uint32_t> describedDevices_;
};

}  // namespace tb::collector
