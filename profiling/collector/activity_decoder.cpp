#include "profiling/collector/activity_decoder.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "profiling/collector/spool.h"

namespace tb::collector {
namespace {

constexpr Nanoseconds kPlausibleSkew = 60'000'000'000;

/// API calls that are not recorded: trivial queries, which outnumber the launches several times.
constexpr std::string_view kNoisePrefixes[] = {"cudaGetDevice",
                                               "cudaSetDevice",
                                               "cudaGetLastError",
                                               "cudaPeekAtLastError",
                                               "cudaDeviceGetAttribute",
                                               "cuCtxGet",
                                               "cuCtxSetCurrent",
                                               "cuCtxPushCurrent",
                                               "cuCtxPopCurrent",
                                               "cuDeviceGet",
                                               "cuKernelGet",
                                               "cuPointerGetAttribute",
                                               "cuGetProcAddress",
                                               "cuDevicePrimaryCtxGetState",
                                               "cuStreamGetCtx",
                                               "cuStreamIsCapturing",
                                               "cudaStreamIsCapturing"};

/// "cudaLaunchKernel" from "cudaLaunchKernel_ptsz_v7000". No call has an underscore of its own.
std::string_view withoutVersion(std::string_view name) {
  return name.substr(0, name.find('_', name.find_first_not_of('_')));
}

template <std::size_t Count>
const char* choose(const char* const (&names)[Count], unsigned index) {
  return names[index < Count ? index : 0];
}

/// Names a copy as PyTorch's profiler does, so that tools which read its traces can read ours.
std::string copyName(unsigned direction, unsigned from, unsigned to) {
  constexpr const char* kDirections[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                         "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
  constexpr const char* kMemories[] = {"Unknown", "Pageable", "Pinned",        "Device",
                                       "Array",   "Managed",  "Device Static", "Managed Static"};
  return std::string("Memcpy ") + choose(kDirections, direction) + " (" + choose(kMemories, from) + " -> " +
         choose(kMemories, to) + ")";
}

template <typename Record>
const Record& as(const CUpti_Activity* record) {
  return *reinterpret_cast<const Record*>(record);
}

}  // namespace

void ActivityDecoder::decode(std::uint8_t* buffer, std::size_t validBytes) {
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (validBytes > 0 && (result = cuda_.nextRecord(buffer, validBytes, &record)) == CUPTI_SUCCESS) {
    switch (record->kind) {
      case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: take(as<CUpti_ActivityKernel9>(record)); break;
      case CUPTI_ACTIVITY_KIND_MEMCPY:
        takeCopy(as<CUpti_ActivityMemcpy5>(record), as<CUpti_ActivityMemcpy5>(record).runtimeCorrelationId);
        break;
      case CUPTI_ACTIVITY_KIND_MEMCPY2: takeCopy(as<CUpti_ActivityMemcpyPtoP4>(record), 0); break;
      case CUPTI_ACTIVITY_KIND_MEMSET: take(as<CUpti_ActivityMemset4>(record)); break;
      case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: take(as<CUpti_ActivitySynchronization>(record)); break;
      case CUPTI_ACTIVITY_KIND_RUNTIME:
      case CUPTI_ACTIVITY_KIND_DRIVER: take(as<CUpti_ActivityAPI>(record)); break;
      default: break;
    }
  }
  // An incomplete record, after which the library cannot step further.
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED && now() >= spool::window.begin) spool::countLoss(kInvalid, 1);
}

template <typename Record>
bool ActivityDecoder::admits(const Record& record) const {
  const auto start = static_cast<Nanoseconds>(record.start);
  const auto end = static_cast<Nanoseconds>(record.end);
  const bool timed = start > 0 && end >= start;
  if (timed && (!unknownLayout_ || (start > attachedAt_ - kPlausibleSkew && end < now() + kPlausibleSkew))) {
    return spool::window.overlaps(start, end);
  }
  if (now() >= spool::window.begin) spool::countLoss(kInvalid, 1);
  return false;
}

template <typename Record>
Work ActivityDecoder::workOf(const Record& record) {
  describeDevice(record.deviceId);
  Work work{};
  work.end = static_cast<Nanoseconds>(record.end);
  work.device = record.deviceId;
  work.context = record.contextId;
  work.stream = record.streamId;
  work.graph = record.graphId;
  work.graphNode = record.graphNodeId;
  return work;
}

void ActivityDecoder::take(const CUpti_ActivityKernel9& kernel) {
  if (!admits(kernel)) return;
  Work work = workOf(kernel);
  work.name = nameOf(kernel.name != nullptr ? kernel.name : "unnamed kernel");
  work.grid = {kernel.gridX, kernel.gridY, kernel.gridZ};
  work.block = {kernel.blockX, kernel.blockY, kernel.blockZ};
  work.registers = kernel.registersPerThread;
  work.bytes = static_cast<std::uint64_t>(kernel.staticSharedMemory) + kernel.dynamicSharedMemory;
  spool::append(Kind::Kernel, kernel.correlationId, static_cast<Nanoseconds>(kernel.start), work);
}

template <typename Copy>
void ActivityDecoder::takeCopy(const Copy& copy, std::uint32_t runtimeCorrelation) {
  if (!admits(copy)) return;
  Work work = workOf(copy);
  std::uint32_t& name = copyNames_[copy.copyKind << 16U | copy.srcKind << 8U | copy.dstKind];
  if (name == 0) name = addName(copyName(copy.copyKind, copy.srcKind, copy.dstKind));
  work.name = name;
  work.bytes = copy.bytes;
  work.runtimeCorrelation = runtimeCorrelation;
  spool::append(Kind::Copy, copy.correlationId, static_cast<Nanoseconds>(copy.start), work);
}

void ActivityDecoder::take(const CUpti_ActivityMemset4& memset) {
  if (!admits(memset)) return;
  Work work = workOf(memset);
  work.name = nameOf(memset.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE ? "Memset (Device)" : "Memset");
  work.bytes = memset.bytes;
  spool::append(Kind::Memset, memset.correlationId, static_cast<Nanoseconds>(memset.start), work);
}

void ActivityDecoder::take(const CUpti_ActivitySynchronization& sync) {
  static constexpr const char* kNames[] = {"Sync", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"};
  if (!admits(sync)) return;
  Work work{};
  work.end = static_cast<Nanoseconds>(sync.end);
  work.name = nameOf(choose(kNames, sync.type));
  work.context = sync.contextId;
  work.stream = sync.streamId;
  spool::append(Kind::Sync, sync.correlationId, static_cast<Nanoseconds>(sync.start), work);
}

void ActivityDecoder::take(const CUpti_ActivityAPI& call) {
  const bool runtime = call.kind == CUPTI_ACTIVITY_KIND_RUNTIME;
  const std::uint32_t name = nameOfCall(runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, call.cbid);
  if (name == 0 || !admits(call)) return;
  spool::append(runtime ? Kind::RuntimeCall : Kind::DriverCall, call.correlationId,
                static_cast<Nanoseconds>(call.start), Call{static_cast<Nanoseconds>(call.end), call.threadId, name});
}

std::uint32_t ActivityDecoder::addName(std::string_view text) {
  spool::append(Kind::Name, ++lastName_, 0, text);
  return lastName_;
}

std::uint32_t ActivityDecoder::nameOf(const char* text) {
  KnownName& known = namesByAddress_[text];
  // An unloaded module's address may be used again.
  if (known.id == 0 || std::strcmp(known.text.c_str(), text) != 0) known = {text, addName(text)};
  return known.id;
}

std::uint32_t ActivityDecoder::nameOfCall(CUpti_CallbackDomain domain, std::uint32_t callback) {
  const auto [entry, added] = callNames_.try_emplace(static_cast<std::uint64_t>(domain) << 32U | callback);
  if (!added) return entry->second;
  const char* text = nullptr;
  const bool known = cuda_.callbackName(domain, callback, &text) == CUPTI_SUCCESS && text != nullptr;
  const std::string name = known ? std::string(withoutVersion(text)) : "call " + std::to_string(callback);
  const bool noise = std::any_of(std::begin(kNoisePrefixes), std::end(kNoisePrefixes),
                                 [&](std::string_view prefix) { return name.starts_with(prefix); });
  return entry->second = noise ? 0 : addName(name);
}

void ActivityDecoder::describeDevice(std::uint32_t ordinal) {
  if (!describedDevices_.insert(ordinal).second) return;
  std::array<char, 256> name{};
  CUuuid uuid{};
  const auto device = static_cast<CUdevice>(ordinal);
  if (cuda_.deviceName(name.data(), name.size() - 1, device) != CUDA_SUCCESS) return;  // as while the process exits
  if (cuda_.deviceUuid(&uuid, device) != CUDA_SUCCESS) return;
  std::string digits;
  for (const char byte : uuid.bytes) digits += std::to_string(static_cast<unsigned char>(byte)) + ".";
  spool::append(Kind::Device, ordinal, 0, digits, name.data());
}

}  // namespace tb::collector
