#include "profiling/collector/offline/recording.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>

#include <cxxabi.h>

namespace tb::collector {
namespace {

constexpr Nanoseconds kOpen = -1;

std::string demangled(std::string_view mangled) {
  std::string name(mangled);
  if (!name.starts_with("_Z")) return name;  // a plain "f" would become "float"
  const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                     std::free);
  return plain ? plain.get() : name;
}

std::string_view untilZero(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

template <typename Struct>
std::optional<Struct> readStruct(std::string_view bytes) {
  if (bytes.size() < sizeof(Struct)) return std::nullopt;
  Struct value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

class Reader {
 public:
  explicit Reader(Recording& recording) : recording_(recording) {}

  void readChunk(std::string_view chunk) {
    const auto header = readStruct<ChunkHeader>(chunk);
    if (!header || header->usedBytes < sizeof(ChunkHeader)) return;
    recording_.damaged |= header->usedBytes > chunk.size();
    recording_.threadNames.emplace(header->thread, untilZero({header->threadName.data(), header->threadName.size()}));
    for (std::string_view rest = chunk.substr(0, header->usedBytes).substr(sizeof(ChunkHeader)); !rest.empty();) {
      const auto head = readStruct<RecordHead>(rest);
      if (!head || head->bytes < sizeof(RecordHead) || head->bytes > rest.size() || head->time < 0 ||
          !take(*head, header->thread, rest.substr(0, head->bytes).substr(sizeof(RecordHead)))) {
        recording_.damaged = true;
        return;
      }
      rest.remove_prefix(head->bytes);
    }
  }

  /// Closes and sorts the ranges. One that was left open ends with the recording.
  void finish() {
    for (const auto& [id, index] : started_) {
      if (const auto end = ended_.find(id); end != ended_.end()) recording_.ranges[index].end = end->second;
    }
    const Nanoseconds last = recording_.header.end <= now() ? recording_.header.end : latest_;
    for (Range& range : recording_.ranges) range.end = std::max(range.start, range.end == kOpen ? last : range.end);
    const auto byStart = [](const auto& a, const auto& b) { return a.start < b.start; };
    std::stable_sort(recording_.ranges.begin(), recording_.ranges.end(), byStart);
    std::stable_sort(recording_.calls.begin(), recording_.calls.end(), byStart);
    std::stable_sort(recording_.work.begin(), recording_.work.end(), byStart);
  }

 private:
  bool take(const RecordHead& head, std::uint32_t thread, std::string_view payload) {
    latest_ = std::max(latest_, head.time);
    switch (head.kind) {
      case Kind::Push: stacks_[{thread, head.id}].push_back(addRange(head, thread, payload)); return true;
      case Kind::Pop:
        // With none open, it ends a range that began before the recording.
        if (auto& stack = stacks_[{thread, head.id}]; !stack.empty()) {
          recording_.ranges[stack.back()].end = head.time;
          stack.pop_back();
        }
        return true;
      case Kind::RangeStart: started_[head.id] = addRange(head, thread, payload); return true;
      case Kind::RangeEnd: ended_[head.id] = head.time; return true;  // its start may be in a later chunk
      case Kind::Mark: addRange(head, thread, payload); return true;
      case Kind::ThreadName: recording_.threadNames[head.id] = untilZero(payload); return true;
      case Kind::Name: recording_.names[head.id] = demangled(untilZero(payload)); return true;
      case Kind::Device: {
        const auto [uuid, name] = keepTexts(payload);
        recording_.devices[head.id] = {uuid, name};
        return true;
      }
      case Kind::Notice: recording_.notices.push_back(keepTexts(payload).first); return true;
      case Kind::RuntimeCall:
      case Kind::DriverCall: return addTimed<Call>(recording_.calls, head, payload);
      case Kind::Kernel:
      case Kind::Copy:
      case Kind::Memset:
      case Kind::Sync: return addTimed<Work>(recording_.work, head, payload);
    }
    return false;
  }

  std::pair<std::string_view, std::string_view> keepTexts(std::string_view payload) {
    auto& blocks = recording_.texts;
    if (blocks.empty() || blocks.back().size() + payload.size() > kChunkBytes)
      blocks.emplace_back().reserve(kChunkBytes);
    const std::size_t offset = blocks.back().size();
    const std::string_view kept = std::string_view(blocks.back().append(payload)).substr(offset);
    const std::string_view first = untilZero(kept);
    return {first, untilZero(kept.substr(std::min(first.size() + 1, kept.size())))};
  }

  std::size_t addRange(const RecordHead& head, std::uint32_t thread, std::string_view payload) {
    const auto [text, domain] = keepTexts(payload);
    recording_.ranges.push_back({head.time, head.kind == Kind::Mark ? head.time : kOpen, thread,
                                 head.kind == Kind::Push, parseLabel(text), domain});
    return recording_.ranges.size() - 1;
  }

  template <typename Payload, typename List>
  bool addTimed(List& list, const RecordHead& head, std::string_view bytes) {
    const auto payload = readStruct<Payload>(bytes);
    if (!payload || payload->end < head.time) return false;
    latest_ = std::max(latest_, payload->end);
    list.push_back({head.kind, head.id, head.time, *payload});
    return true;
  }

  Recording& recording_;
  Nanoseconds latest_ = 0;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::size_t>> stacks_;  // by thread and domain
  std::unordered_map<std::uint32_t, std::size_t> started_;
  std::unordered_map<std::uint32_t, Nanoseconds> ended_;
};

}  // namespace

std::string_view Recording::name(std::uint32_t id) const {
  const auto found = names.find(id);
  return found != names.end() ? std::string_view(found->second) : "unnamed";
}

std::optional<Recording> readRecording(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  std::string buffer(kChunkBytes, '\0');
  const auto next = [&](std::size_t bytes) {
    in.read(buffer.data(), static_cast<std::streamsize>(bytes));
    return std::string_view(buffer.data(), static_cast<std::size_t>(in.gcount()));
  };
  const auto header = readStruct<FileHeader>(next(kHeaderBytes));
  if (!header || header->magic != kSpoolMagic) return std::nullopt;
  std::optional<Recording> recording(std::in_place);
  recording->header = *header;
  recording->header.program.back() = '\0';
  Reader reader(*recording);
  // A thread's working chunk lies before its copies, but holds its latest records.
  std::vector<std::string> working;
  std::map<std::uint32_t, std::uint32_t> lastCopied;  // the serial, by thread
  for (std::string_view chunk = next(kChunkBytes); !chunk.empty(); chunk = next(kChunkBytes)) {
    const ChunkHeader head = readStruct<ChunkHeader>(chunk).value_or(ChunkHeader());
    if (head.isCopy != 0) {
      lastCopied[head.thread] = head.serial;
      reader.readChunk(chunk);
    } else if (head.usedBytes >= sizeof head) {
      working.emplace_back(chunk.substr(0, head.usedBytes));
    }
  }
  for (const std::string& chunk : working) {
    const ChunkHeader head = *readStruct<ChunkHeader>(chunk);
    const auto copied = lastCopied.find(head.thread);
    if (copied == lastCopied.end() || copied->second != head.serial) reader.readChunk(chunk);
  }
  reader.finish();
  return recording;
}

}  // namespace tb::collector
