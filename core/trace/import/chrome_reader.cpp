#include <algorithm>
#include <charconv>
#include <mutex>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/document/json.h"
#include "core/trace/import/chunk_parser.h"
#include "core/trace/import/json_repair.h"
#include "core/trace/import/reading.h"
#include "core/trace/store/parallel.h"

namespace tb {
namespace {

// What surrounds the events is searched as text, since one bad entry there must not cost the others.

std::string_view valueAfter(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(fmt::format("\"{}\"", key));
  if (at == std::string_view::npos) return {};
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t\r\n:", at + key.size() + 2)));
}

std::optional<std::int64_t> leadingInteger(std::string_view text) {
  std::int64_t number = 0;
  const bool found = std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
  return found ? std::optional(number) : std::nullopt;
}

void readSurroundings(std::string_view text, Recording& recording) {
  if (const auto base = leadingInteger(valueAfter(text, "baseTimeNanoseconds")))
    recording.base = std::clamp<Nanoseconds>(*base, 0, kLatestTime);
  if (const auto rank = leadingInteger(valueAfter(valueAfter(text, "distributedInfo"), "rank"))) recording.rank = rank;
  const std::string_view devices = valueAfter(text, "deviceProperties");
  if (!devices.starts_with('[')) return;
  for (std::size_t at = 1; (at = devices.find_first_not_of(" \t\r\n,", at)) != std::string_view::npos;) {
    const RepairedObject object = repairObject(devices.substr(at));
    if (object.state != RepairedObject::State::Whole) break;
    const Value device = parseJson(object.json).value_or(Value());
    if (const auto id = device["id"].integer()) recording.gpuNames[std::to_string(*id)] = device["name"].text();
    at += object.length;
  }
}

Error notATrace(const fs::path& path) {
  return {Error::Kind::Invalid, "not_a_trace", fmt::format("{} has no traceEvents array.", path.string()),
          "Give a Chrome trace (JSON, plain or gzipped) such as torch.profiler exports, an Nsight Systems SQLite "
          "export, or a folder of ranks."};
}

}  // namespace

Recording readChromeTrace(const ReadRequest& reading) {
  ByteStream stream(reading.path);
  EventChunks chunks(stream, reading.chunkBytes);
  if (!chunks.findArray()) throw notATrace(reading.path);

  std::vector<ChunkParser> parsers(reading.threads);
  std::mutex input;
  inParallel(parsers.size(), [&](std::size_t index) {
    EventChunk chunk;
    while (true) {
      {
        const std::scoped_lock lock(input);
        if (reading.stop.stop_requested()) throw Cancelled();
        if (!chunks.next(chunk)) return;
        reading.onProgress(stream.progress());
      }
      parsers[index].parse(chunk);
    }
  });

  Recording recording;
  readSurroundings(chunks.header(), recording);
  ParseReport all;
  for (ChunkParser& parser : parsers) {
    const ParseReport& report = parser.report();
    parser.reader().handOver(recording);
    readSurroundings(report.tail, recording);
    all.repaired += report.repaired;
    all.skipped += report.skipped;
    all.events += report.events;
    all.overrun |= report.overrun;
    all.closed |= report.closed;
    all.cutInEvent |= report.cutInEvent;
  }
  if (chunks.gaveUp() && !all.closed) {
    throw Error(Error::Kind::Invalid, "too_large", "One event in the trace is over 64 MiB, or is never closed.",
                "Record the trace again.");
  }
  if (chunks.isBareArray() && all.events == 0 && !(all.closed && all.skipped == 0)) throw notATrace(reading.path);
  std::ranges::sort(recording.notices);  // which thread met them is chance
  std::ranges::sort(recording.notes, {}, &TraceNote::arguments);
  // The format lets a bare array end without its bracket.
  recording.isCutShort = stream.damaged() || all.cutInEvent || (!all.closed && !chunks.isBareArray());
  if (recording.isCutShort)
    recording.notices.emplace_back("The file is cut short or damaged. Everything before that point is shown.");
  if (all.overrun) {
    recording.notices.emplace_back(
        "Events follow the trace's end, as when two ranks write to one path, so the figures mix two recordings.");
  }
  if (all.repaired > 0)
    recording.notices.push_back(fmt::format("Repaired the invalid JSON of {}.", counted(all.repaired, "event")));
  if (all.skipped > 0)
    recording.notices.push_back(fmt::format("Skipped {} that could not be parsed.", counted(all.skipped, "event")));
  return recording;
}

}  // namespace tb
