#include "core/trace/import/event_chunks.h"

#include "core/trace/import/json_repair.h"

namespace tb {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// The comma before the last event that starts at `from` or later. No string can pass for one, since the quotes of
/// its keys would be escaped.
std::size_t lastCut(std::string_view text, std::size_t from) {
  const auto previous = [&](std::size_t at) { return at == 0 ? kNone : text.find_last_not_of(" \t\r\n", at - 1); };
  for (std::size_t open = text.rfind('{'); open != kNone && open > from; open = text.rfind('{', open - 1)) {
    const std::size_t comma = previous(open);
    if (comma == kNone || text[comma] != ',') continue;
    const std::size_t close = previous(comma);
    if (close != kNone && text[close] == '}' && startsWithEvent(text.substr(open))) return comma;
  }
  return kNone;
}

}  // namespace

EventChunks::EventChunks(ByteStream& stream, std::size_t chunkBytes) : stream_(stream), chunkBytes_(chunkBytes) {}

bool EventChunks::findArray() {
  constexpr std::string_view kKey = "\"traceEvents\"";
  std::size_t searched = 0;
  while (true) {
    const std::size_t before = header_.size();
    header_.resize(before + chunkBytes_);
    header_.resize(before + stream_.read(header_.data() + before, chunkBytes_));
    if (header_.size() == before) return false;
    const std::size_t first = header_.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    if (first == kNone) continue;
    bareArray_ = header_[first] == '[';
    if (!bareArray_ && header_[first] != '{') return false;
    // Searched for as text: some writers' headers are not valid JSON.
    std::size_t open = bareArray_ ? first : kNone;
    while (open == kNone) {
      const std::size_t key = header_.find(kKey, searched);
      const std::size_t next = key == kNone ? kNone : header_.find_first_not_of(" \t\r\n:", key + kKey.size());
      if (next == kNone) {
        searched = key != kNone ? key : header_.size() - std::min(header_.size(), kKey.size());
        break;
      }
      searched = key + 1;
      if (header_[next] == '[') open = next;
    }
    if (open != kNone) {
      carried_ = header_.substr(open + 1);
      header_.resize(open);
      return true;
    }
    if (searched > kMaxEventBytes) {  // what is wanted of a header is near its start
      header_.erase(kMaxEventBytes / 2, searched - kMaxEventBytes / 2);
      searched = kMaxEventBytes / 2;
    }
  }
}

bool EventChunks::next(EventChunk& chunk) {
  if (ended_) return false;
  const auto makeRoom = [&](std::size_t size) {
    const std::size_t needed = EventChunk::kBefore + size + chunkBytes_ + EventChunk::kAfter;
    if (chunk.buffer.size() < needed) chunk.buffer.resize(needed + needed / 4);
  };
  makeRoom(carried_.size());
  chunk.size = carried_.copy(chunk.data(), carried_.size());
  chunk.number = count_++;
  for (std::size_t searched = 0;; searched = chunk.size - std::min(chunk.size, 2 * chunkBytes_)) {
    makeRoom(chunk.size);
    const std::size_t count = stream_.read(chunk.data() + chunk.size, chunkBytes_);
    chunk.size += count;
    if (const std::size_t cut = lastCut(chunk.text(), searched); cut != kNone) {
      carried_ = chunk.text().substr(cut + 1);
      chunk.size = cut;
      break;
    }
    gaveUp_ = count > 0 && chunk.size > kMaxEventBytes;
    ended_ = count == 0 || gaveUp_;
    if (ended_) break;
  }
  chunk.isLast = ended_;
  return true;
}

}  // namespace tb
