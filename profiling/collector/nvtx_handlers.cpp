#include "profiling/collector/nvtx_handlers.h"

#include <bit>
#include <map>
#include <mutex>
#include <string>

#include <pthread.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "profiling/collector/spool.h"

namespace tb::collector {
namespace {

using Attributes = const nvtxEventAttributes_t*;

/// What the handle of a domain or a registered string points to. Id 0 is the default domain's.
using Interned = std::pair<const std::string, std::uint32_t>;

std::mutex internMutex;
std::atomic<std::uint32_t> lastRange = 0;
thread_local int depth = 0;

/// Returns the handle for a string. It is never freed, since programs use handles while they exit.
template <typename Handle>
Handle intern(std::string_view text) {
  static auto& known = *new std::map<std::string, std::uint32_t>;
  const std::lock_guard lock(internMutex);
  return reinterpret_cast<Handle>(&*known.emplace(text, static_cast<std::uint32_t>(known.size() + 1)).first);
}

std::string_view textOf(const char* text) {
  return text != nullptr ? text : "";
}

/// Converts to UTF-8, whatever the locale. The result is valid until the thread's next call.
std::string_view textOf(const wchar_t* wide) {
  thread_local std::string text;
  text.clear();
  for (; wide != nullptr && *wide != 0; ++wide) {
    const auto code = std::bit_cast<std::uint32_t>(*wide);
    const unsigned extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>(extra == 0 ? code : (0xFF80U >> extra) | code >> (6 * extra));
    for (unsigned left = extra; left > 0; --left) text += static_cast<char>(0x80U | (code >> (6 * (left - 1)) & 0x3FU));
  }
  return text;
}

std::string_view textOf(Attributes attributes) {
  if (attributes == nullptr) return {};
  const auto& message = attributes->message;
  switch (attributes->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII: return textOf(message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE: return textOf(message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      if (message.registered != nullptr) return reinterpret_cast<const Interned*>(message.registered)->first;
      return {};
    default: return {};
  }
}

std::uint32_t idOf(nvtxDomainHandle_t domain) {
  return domain != nullptr ? reinterpret_cast<const Interned*>(domain)->second : 0;
}

template <typename Message>
void record(Kind kind, std::uint32_t id, nvtxDomainHandle_t domain, Message message) {
  const Nanoseconds time = now();
  if (!spool::window.overlaps(time, time)) return;
  std::string_view domainName;
  if (domain != nullptr) domainName = reinterpret_cast<const Interned*>(domain)->first;
  spool::append(kind, id, time, textOf(message), domainName);
}

template <typename Message>
int push(nvtxDomainHandle_t domain, Message message) {
  record(Kind::Push, idOf(domain), domain, message);
  return depth++;
}

int pop(nvtxDomainHandle_t domain) {
  record(Kind::Pop, idOf(domain), nullptr, "");
  return depth > 0 ? --depth : -1;
}

template <typename Message>
nvtxRangeId_t start(nvtxDomainHandle_t domain, Message message) {
  const std::uint32_t range = ++lastRange;
  record(Kind::RangeStart, range, domain, message);
  return range;
}

void end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range) {
  record(Kind::RangeEnd, static_cast<std::uint32_t>(range), nullptr, "");
}

template <typename Message>
void mark(nvtxDomainHandle_t domain, Message message) {
  record(Kind::Mark, 0, domain, message);
}

template <typename Text>
void nameThread(std::uint32_t thread, Text name) {
  if (now() < spool::window.end) spool::append(Kind::ThreadName, thread, now(), textOf(name));
}

template <typename Text>
nvtxDomainHandle_t createDomain(Text name) {
  return intern<nvtxDomainHandle_t>(textOf(name));
}

template <typename Text>
nvtxStringHandle_t registerString(nvtxDomainHandle_t /*domain*/, Text text) {
  return intern<nvtxStringHandle_t>(textOf(text));
}

template <auto Handler, typename... Arguments>
auto inDefaultDomain(Arguments... arguments) {
  return Handler(nullptr, arguments...);
}

/// One module's function pointers. NVTX makes those that stay unset do nothing.
class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) slots_ = nullptr;
  }

  template <typename Function>
  void set(unsigned id, Function* handler) const {
    if (slots_ != nullptr && id < size_ && slots_[id] != nullptr) {
      *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(handler);
    }
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

template <typename Message>
void setPlainHandlers(const Table& table, unsigned markId, unsigned startId, unsigned pushId) {
  table.set(markId, &inDefaultDomain<mark<Message>, Message>);
  table.set(startId, &inDefaultDomain<start<Message>, Message>);
  table.set(pushId, &inDefaultDomain<push<Message>, Message>);
}

}  // namespace

bool installNvtxHandlers(const void* (*getExportTable)(unsigned)) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(getExportTable(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return false;
  [[maybe_unused]] static const int kOnce =
      ::pthread_atfork([] { internMutex.lock(); }, [] { internMutex.unlock(); }, [] { internMutex.unlock(); });

  // The C API.
  const Table core(*callbacks, NVTX_CB_MODULE_CORE);
  setPlainHandlers<Attributes>(core, NVTX_CBID_CORE_MarkEx, NVTX_CBID_CORE_RangeStartEx, NVTX_CBID_CORE_RangePushEx);
  setPlainHandlers<const char*>(core, NVTX_CBID_CORE_MarkA, NVTX_CBID_CORE_RangeStartA, NVTX_CBID_CORE_RangePushA);
  setPlainHandlers<const wchar_t*>(core, NVTX_CBID_CORE_MarkW, NVTX_CBID_CORE_RangeStartW, NVTX_CBID_CORE_RangePushW);
  core.set(NVTX_CBID_CORE_RangeEnd, &inDefaultDomain<end, nvtxRangeId_t>);
  core.set(NVTX_CBID_CORE_RangePop, &inDefaultDomain<pop>);
  core.set(NVTX_CBID_CORE_NameOsThreadA, &nameThread<const char*>);
  core.set(NVTX_CBID_CORE_NameOsThreadW, &nameThread<const wchar_t*>);

  // Domains, which nvtx3.hpp, NCCL and the Python package use.
  const Table domains(*callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, &mark<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &registerString<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &registerString<const wchar_t*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &createDomain<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &createDomain<const wchar_t*>);
  return true;
}

}  // namespace tb::collector
