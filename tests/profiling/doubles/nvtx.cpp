#include <thread>

#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include "tests/profiling/doubles/nvidia_double.h"

void double_push(const char* name) {
  nvtxRangePushA(name);
}
void double_pop() {
  nvtxRangePop();
}

void double_use_every_nvtx_call() {
  nvtxNameOsThreadA(static_cast<std::uint32_t>(::gettid()), "loader");
  nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
  nvtxEventAttributes_t registered{};
  registered.version = NVTX_VERSION;
  registered.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");

  // Each domain has a stack of its own, so these two overlap.
  nvtxDomainRangePushEx(domain, &registered);
  nvtxRangePushW(L"wide \u00e9\u4e2d\U0001F600");
  nvtxDomainRangePop(domain);
  nvtxMarkA("mark");
  nvtxRangePop();

  const nvtxRangeId_t range = nvtxRangeStartA("across threads");
  std::thread([range] { nvtxRangeEnd(range); }).join();
  nvtxRangePop();  // one too many
}
