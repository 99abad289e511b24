#include "core/trace/import/chrome_event.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "core/base/text.h"
#include "core/trace/import/reading.h"
#include "core/trace/store/arguments.h"

namespace tb {
namespace {

constexpr std::int64_t kMaxMicroseconds = kLatestTime / 1000 - 1;

SliceKind kindOf(std::string_view category) {
  using enum SliceKind;
  if (category == "cpu_op" || category == "Operator") return Operator;
  if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") return ApiCall;
  if (category == "python_function") return Python;
  if (category == "kernel" || category == "Kernel") return Kernel;
  if (category == "user_annotation") return Annotation;
  if (category == "gpu_memcpy" || category == "Memcpy") return Copy;
  if (category == "gpu_memset" || category == "Memset") return Memset;
  if (category == "gpu_user_annotation") return GpuAnnotation;
  if (category == "cuda_sync") return Wait;
  if (category == "xpu_runtime" || category == "mtia_runtime" || category == "privateuse1_runtime") return ApiCall;
  return Other;
}

std::int64_t idFrom(std::string_view digits) {
  std::int64_t id = kNoId;
  std::from_chars(digits.data(), digits.data() + digits.size(), id);
  return std::max(id, kNoId);
}

std::optional<double> numberFrom(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [at, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && at == end && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

/// Parses eight digits at once. Timestamps have 13 to 16, and digit by digit they cost a twentieth of the load time.
std::optional<std::int64_t> eightDigits(const char* text) {
  if constexpr (std::endian::native != std::endian::little) return std::nullopt;
  std::uint64_t lanes = 0;
  std::memcpy(&lanes, text, sizeof lanes);
  lanes ^= 0x3030303030303030U;
  if (((lanes | (lanes + 0x0606060606060606U)) & 0xF0F0F0F0F0F0F0F0U) != 0) return std::nullopt;
  lanes = (lanes * 10 + (lanes >> 8U)) & 0x00FF00FF00FF00FFU;
  lanes = (lanes * 100 + (lanes >> 16U)) & 0x0000FFFF0000FFFFU;
  return static_cast<std::int64_t>((lanes * 10'000 + (lanes >> 32U)) & 0xFFFFFFFFU);
}

/// The stream that a wait belongs to. Newer Kineto puts waits on a thread whose id is the stream's plus a million.
std::string streamOfWait(std::string_view thread) {
  constexpr std::int64_t kOffset = 1'000'000;
  const std::int64_t id = idFrom(thread);
  if (id == std::numeric_limits<std::uint32_t>::max()) return "-1";
  return id >= kOffset && id < 2 * kOffset ? std::to_string(id - kOffset) : std::string(thread);
}

}  // namespace

bool ChromeEventReader::take(const ChromeEvent& event) {
  switch (event.phase) {
    case 'M': takeMetadata(event); return true;
    case 'X':
    case 'B':
    case 'E':
    case 'b':
    case 'e':
    case 'S':
    case 'F':
    case 'i':
    case 'I':
    case 'C': break;
    default: return true;
  }
  const auto time = microsecondsToNanoseconds(event.time);
  const auto duration = event.duration.empty() ? Nanoseconds{0} : microsecondsToNanoseconds(event.duration);
  if (!time || !duration || *time < kEarliestTime) return false;
  // Before Kineto, PyTorch wrote no categories.
  const SliceKind kind = event.process == "CPU functions" ? SliceKind::Operator : kindOf(event.category);
  const std::int64_t id = idFrom(kind == SliceKind::Operator ? event.sequenceNumber : event.correlation);
  SliceInput slice{event.process,
                   event.thread,
                   event.name,
                   event.category,
                   event.arguments,
                   kind,
                   *time,
                   *duration,
                   id,
                   event.fromGraph && isGpuActivity(kind)};
  std::string thread;
  std::string name;
  if (kind == SliceKind::Annotation && !event.arguments.empty())
    slice.name = name = nameInDomain(findArgument(event.arguments, "domain"), event.name);
  switch (event.phase) {
    case 'X':
      if (kind == SliceKind::Wait) slice.thread = thread = streamOfWait(event.thread);
      if (*duration > kLongestSlice || (*time == 0 && *duration == 0 && isGpuActivity(kind))) {
        ++facts_.untimed;
      } else {
        sink_.add(slice);
      }
      break;
    case 'B':
    case 'E': sink_.addBoundary(slice, event.phase == 'B'); break;
    case 'C': takeCounter(event, *time); break;
    case 'i':
    case 'I':
      slice.kind = SliceKind::Instant;
      slice.duration = 0;
      if (event.name == "[memory]") {
        takeMemory(event, *time);
      } else if (!event.name.starts_with("Iteration Start: ") && event.name != "Record Window End") {
        sink_.add(slice);  // those two only repeat the span of the recording
      }
      break;
    default:  // asynchronous: it belongs to no thread
      slice.thread = thread = "Async " + std::string(event.category);
      slice.kind = SliceKind::Other;
      sink_.addBoundary(slice, event.phase == 'b' || event.phase == 'S', event.id, !contains(event.id, "\"local\""));
  }
  return true;
}

void ChromeEventReader::takeMetadata(const ChromeEvent& event) {
  const std::string name(findArgument(event.arguments, "name"));
  if (name.empty()) return;
  if (event.name == "process_name") facts_.processNames[std::string(event.process)] = name;
  // Our collector names a GPU as a process: "GPU 0 (NVIDIA L4)".
  const std::string gpu = "GPU " + std::string(event.process) + " (";
  if (event.name == "process_name" && name.starts_with(gpu) && name.ends_with(')'))
    facts_.gpuNames[std::string(event.process)] = name.substr(gpu.size(), name.size() - gpu.size() - 1);
  if (event.name == "thread_name") facts_.threadNames[{std::string(event.process), std::string(event.thread)}] = name;
  if (event.name == "tunebench_notice") facts_.notices.push_back(name);
  if (event.name == "tunebench_note") facts_.notes.push_back({std::string(event.arguments)});
}

void ChromeEventReader::takeCounter(const ChromeEvent& event, Nanoseconds time) {
  for (const auto& [key, text] : splitArguments(event.arguments)) {
    std::string name(event.name);
    if (!event.id.empty()) name.append(" ").append(event.id);
    if (!key.empty() && key != event.name && key != "value") name.append(" · ").append(key);
    if (const auto value = numberFrom(text)) sink_.addSample({std::string(event.process), false, name}, time, *value);
  }
}

void ChromeEventReader::takeMemory(const ChromeEvent& event, Nanoseconds time) {
  std::optional<double> allocated;
  std::optional<double> reserved;
  std::optional<double> change;
  std::string_view device;
  bool onGpu = false;
  for (const auto& [key, text] : splitArguments(event.arguments)) {
    if (key == "Total Allocated") allocated = numberFrom(text);
    if (key == "Total Reserved") reserved = numberFrom(text);
    if (key == "Bytes") change = numberFrom(text);
    if (key == "Device Id") device = text;
    if (key == "Device Type") onGpu = text != "0";
  }
  const auto add = [&](const char* name, double value, bool changes, const MemoryEvent& block = {}) {
    sink_.addSample({std::string(onGpu ? device : event.process), onGpu, name, true, changes}, time, value, block);
  };
  if (allocated >= 0.0) {
    const std::int64_t address = idFrom(event.address);
    const bool isBlock = address != kNoId && change && std::abs(*change) < 1e15;
    add("Memory allocated", *allocated, false,
        {static_cast<std::uint64_t>(address), isBlock ? std::llround(*change) : 0,
         EventSink::threadKey(event.process, event.thread)});
    if (reserved > 0.0) add("Memory reserved", *reserved, false);
  } else if (change) {
    add("Memory, change", *change, true);
  }
}

void ChromeEventReader::handOver(Recording& recording) {
  sink_.finish();
  recording.sinks.push_back(std::move(sink_));
  recording.processNames.merge(facts_.processNames);
  recording.gpuNames.merge(facts_.gpuNames);
  recording.threadNames.merge(facts_.threadNames);
  for (std::string& notice : facts_.notices) {
    if (!contains(recording.notices, notice)) recording.notices.push_back(std::move(notice));
  }
  std::ranges::move(facts_.notes, std::back_inserter(recording.notes));
  recording.untimed += facts_.untimed;
}

std::optional<Nanoseconds> microsecondsToNanoseconds(std::string_view decimal) {
  const char* at = decimal.data();
  const char* end = at + decimal.size();
  const auto digit = [&] { return at != end ? static_cast<unsigned>(*at - '0') : 10U; };
  const bool negative = at != end && *at == '-';
  if (negative) ++at;
  if (digit() > 9) return std::nullopt;
  std::int64_t whole = 0;
  if (const auto first = end - at >= 8 ? eightDigits(at) : std::nullopt) {
    whole = *first;
    at += 8;
  }
  for (; digit() <= 9 && whole <= kMaxMicroseconds; ++at) whole = whole * 10 + digit();
  std::int64_t tenthsOfNs = 0;
  if (at != end && *at == '.') {
    const auto valueAt = [&](int place) { return static_cast<unsigned>(at[place] - '0'); };
    if (end - at == 4 && std::max({valueAt(1), valueAt(2), valueAt(3)}) <= 9 &&
        whole <= kMaxMicroseconds)  // as Kineto writes
      return (negative ? -1 : 1) * (whole * 1000 + (valueAt(1) * 100 + valueAt(2) * 10 + valueAt(3)));
    static constexpr unsigned kWeights[] = {1000, 100, 10, 1};
    std::size_t place = 0;
    for (++at; digit() <= 9; ++at) tenthsOfNs += place < std::size(kWeights) ? digit() * kWeights[place++] : 0;
  }
  if (at == end && whole <= kMaxMicroseconds) return (negative ? -1 : 1) * (whole * 1000 + (tenthsOfNs + 5) / 10);

  const auto withExponent = numberFrom(decimal);
  if (!withExponent || std::abs(*withExponent) > static_cast<double>(kMaxMicroseconds)) return std::nullopt;
  return std::llround(*withExponent * 1000);
}

}  // namespace tb
