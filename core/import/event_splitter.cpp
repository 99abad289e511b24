#include "core/import/event_splitter.h"

#include <array>

#include "core/base/error.h"

namespace tb {
namespace {

constexpr std::string_view kArrayKey = "\"traceEvents\"";

constexpr std::array<bool, 256> stopsAt(std::string_view characters) {
  std::array<bool, 256> table{};
  for (const char c : characters) table[static_cast<unsigned char>(c)] = true;
  return table;
}

// A raw line end cannot be inside a string, so it puts the scan right again after an unescaped quote.
constexpr auto kInString = stopsAt("\"\\\n");
constexpr auto kOutsideString = stopsAt("\"{}]");

}  // namespace

void EventSplitter::feed(std::string_view bytes) {
  if (stage_ == Stage::Done) return;
  pending_ += bytes;
  if (stage_ != Stage::Events) findArray();
  if (stage_ == Stage::Events) splitEvents();
  if (pending_.size() > kMostEventBytes) {
    throw Error(Error::Kind::Invalid, "too_large", "One event in the trace is over 64 MiB, or is never closed.",
                "Record the trace again.");
  }
}

void EventSplitter::findArray() {
  if (stage_ == Stage::Start) {
    const std::size_t first = pending_.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    if (first == std::string::npos) return;
    bareArray_ = pending_[first] == '[';
    stage_ = Stage::Header;
  }
  // Searched for as text: some writers' headers are not valid JSON.
  const std::size_t key = bareArray_ ? 0 : pending_.find(kArrayKey);
  if (key == std::string::npos) {
    pending_.erase(0, pending_.size() - std::min(pending_.size(), kArrayKey.size()));
  } else if (const std::size_t open = pending_.find('[', key); open != std::string::npos) {
    pending_.erase(0, open + 1);
    stage_ = Stage::Events;
  }
}

void EventSplitter::splitEvents() {
  const std::size_t size = pending_.size();
  pending_.append(kPadding, '"');  // also ends the inner loop
  const char* text = pending_.data();
  std::size_t eventStart = 0;
  std::size_t at = scanned_;
  while (at < size && stage_ == Stage::Events) {
    const auto& stops = inString_ ? kInString : kOutsideString;
    while (!stops[static_cast<unsigned char>(text[at])]) ++at;
    if (at == size) break;
    const char c = text[at++];
    if (c == '\\') {
      ++at;  // may pass the end, into the next bytes fed
    } else if (c == '"' || c == '\n') {
      inString_ = !inString_;
    } else if (c == '{') {
      if (depth_++ == 0) eventStart = at - 1;
    } else if (depth_ == 0) {
      if (c == ']') stage_ = Stage::Done;
    } else if (c == '}' && --depth_ == 0) {
      onEvent_({text + eventStart, at - eventStart});
    }
  }
  const std::size_t finished = depth_ == 0 ? std::min(at, size) : eventStart;
  pending_.resize(size);
  pending_.erase(0, finished);
  scanned_ = at - finished;
}

}  // namespace tb
