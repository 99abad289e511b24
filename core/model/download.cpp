#include "core/model/download.h"

#include <charconv>

namespace tb {

bool isDownloading(std::string_view phase) {
  return phase.starts_with("downloading ");
}

std::optional<int> downloadedPercent(std::string_view phase) {
  const std::size_t end = phase.find('%');
  if (!isDownloading(phase) || end == std::string_view::npos) return std::nullopt;
  int percent = 0;
  const auto read = std::from_chars(phase.data() + phase.rfind(' ', end) + 1, phase.data() + end, percent);
  return read.ec == std::errc() ? std::optional(percent) : std::nullopt;
}

}  // namespace tb
