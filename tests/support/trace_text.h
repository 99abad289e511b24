#pragma once

#include <string>

#include "core/trace/import/read_trace.h"
#include "tests/support/checks.h"

namespace tb {

/// One complete event and its comma, with times in microseconds. GPU work goes on stream 7 of GPU 0.
inline std::string slice(const std::string& category, const std::string& name, int start, int length,
                         const std::string& arguments = "", int thread = 7) {
  const bool onGpu = category == "kernel" || category.starts_with("gpu_");
  return R"({"ph": "X", "cat": ")" + category + R"(", "name": ")" + name + R"(", "pid": )" + (onGpu ? "0" : "9") +
         R"(, "tid": )" + std::to_string(thread) + R"(, "ts": )" + std::to_string(start) + R"(, "dur": )" +
         std::to_string(length) + R"(, "args": {)" + arguments + "}},\n";
}

/// A launch of 1 µs at `launch`, and its kernel.
inline std::string launched(const std::string& kernel, int launch, int start, int length, int stream = 7) {
  const std::string link = "\"correlation\": " + std::to_string(launch);
  return slice("cuda_runtime", "cudaLaunchKernel", launch, 1, link) +
         slice("kernel", kernel, start, length, link, stream);
}

inline Trace traceOfText(const std::string& text) {
  return readTrace(Scratch().write("trace.json", text));
}

inline Trace traceOf(const std::string& events) {
  return traceOfText("[" + events);
}

/// The earliest of that name, or kNoSlice.
inline SliceIndex named(const Trace& trace, std::string_view name) {
  SliceIndex found = kNoSlice;
  for (SliceIndex one = 0; one < trace.size(); ++one) {
    if (trace.name(one) == name && (found == kNoSlice || trace.start[one] < trace.start[found])) found = one;
  }
  return found;
}

}  // namespace tb
