#include "core/trace/import/read_trace.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/import/byte_stream.h"
#include "core/trace/import/pickle_reader.h"
#include "core/trace/import/reading.h"
#include "core/trace/store/build_trace.h"
#include "core/trace/store/parallel.h"

namespace tb {
namespace {

constexpr std::string_view kSqliteMagic = "SQLite format 3";
/// The fraction of the progress that goes to reading the files; the rest is building the trace.
constexpr double kReadingShare = 0.85;

Recording readRecording(const ReadRequest& reading) {
  const fs::path& path = reading.path;
  if (contains(Words{".nsys-rep", ".qdrep"}, lowered(path.extension().string())) && isFile(path)) {
    throw Error(Error::Kind::Invalid, "not_a_trace",
                fmt::format("{} is in Nsight Systems' own format, which is closed.", path.string()),
                "Convert it with `nsys export --type sqlite`, and open the .sqlite file.");
  }
  std::string head(kSqliteMagic.size(), '\0');
  head.resize(isFile(path) ? ByteStream(path).read(head.data(), head.size()) : 0);  // a pipe reads only once
  Recording recording = beginsAsPickle(head)                                          ? readAllocatorSnapshot(reading)
                        : head == kSqliteMagic && readHead(path, head.size()) == head ? readNsightExport(reading)
                                                                                      : readChromeTrace(reading);
  recording.fileName = path.filename().string();
  return recording;
}

bool beginsAsTrace(const fs::path& path) {
  if (!contains(Words{".json", ".gz", ".tmp", ".sqlite", ".trace"}, lowered(path.extension().string()))) return false;
  ByteStream stream(path);
  std::string head(std::size_t{1} << 18, '\0');
  head.resize(stream.read(head.data(), head.size()));
  return head.starts_with(kSqliteMagic) || contains(head, "\"traceEvents\"") ||
         (trimmed(head).starts_with('[') && contains(head, "\"ph\""));
}

std::optional<std::int64_t> rankInName(const std::string& fileName) {
  const std::string name = lowered(fileName);
  for (const std::string_view word : {"rank", "worker"}) {
    const std::size_t at = name.rfind(word);
    const std::size_t digits = at == std::string::npos ? at : name.find_first_not_of("-_=.", at + word.size());
    if (digits != std::string::npos && name[digits] >= '0' && name[digits] <= '9')
      return std::strtoll(name.c_str() + digits, nullptr, 10);
  }
  return std::nullopt;
}

/// Keeps each rank's last file, as profiler windows are named by time. The others would look like more ranks.
void keepOneForEachRank(std::vector<Recording>& recordings) {
  std::map<std::int64_t, Recording> byRank;
  Words rankless;
  std::size_t earlier = 0;
  for (Recording& recording : recordings) {
    if (const auto rank = recording.rank) {
      earlier += byRank.insert_or_assign(*rank, std::move(recording)).second ? 0 : 1;
    } else {
      rankless.push_back(recording.fileName);
    }
  }
  recordings.clear();
  for (auto& entry : byRank) recordings.push_back(std::move(entry.second));
  Words& notices = recordings.front().notices;
  if (!rankless.empty())
    notices.push_back(
        fmt::format("Left out, as they name no rank: {}. Each can be opened alone.", listed(rankless, "and")));
  if (earlier > 0) {
    notices.push_back(
        fmt::format("Each rank's last profiling window is shown, and {} left out. Each can be opened alone.",
                    counted(earlier, "earlier file")));
  }
}

/// Gives each recording a rank: from the file's contents, or else its name, or else its order.
void numberRanks(std::vector<Recording>& recordings) {
  std::set<std::int64_t> ranks;
  for (const Recording& recording : recordings) {
    if (recording.rank) ranks.insert(*recording.rank);
  }
  bool namesClash = false;  // as the local ranks of two nodes do
  for (Recording& recording : recordings) {
    if (recording.rank) continue;
    recording.rank = rankInName(recording.fileName);
    if (recording.rank) namesClash |= !ranks.insert(*recording.rank).second;
  }
  const bool allHaveOne = std::ranges::all_of(recordings, [](const Recording& one) { return one.rank.has_value(); });
  if (!namesClash && (ranks.size() > 1 || allHaveOne)) return keepOneForEachRank(recordings);
  if (recordings.size() == 1) return;
  for (std::size_t index = 0; index < recordings.size(); ++index) recordings[index].rank = index;
  recordings.front().notices.emplace_back(
      "The files do not each name a rank of their own, so they are numbered by name, from this one.");
}

}  // namespace

std::vector<fs::path> traceFilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (isFile(entry.path()) && beginsAsTrace(entry.path())) files.push_back(entry.path());
  }
  std::ranges::sort(files, {}, [](const fs::path& file) { return std::pair(file.native().size(), file); });
  return files;
}

Trace readTrace(const fs::path& path, const std::stop_token& stop, const std::function<void(double)>& onProgress) {
  const std::vector<fs::path> files = isFolder(path) ? traceFilesIn(path) : std::vector{path};
  if (files.empty()) {
    throw Error(Error::Kind::Invalid, "not_a_trace", fmt::format("There is no trace directly in {}.", path.string()),
                "Give a trace file, or a folder with one .json, .json.gz or .sqlite file for each rank.");
  }
  std::vector<Recording> recordings(files.size());
  std::vector<double> shares(files.size());
  std::mutex progress;
  inParallel(files.size(), [&](std::size_t index) {
    const auto report = [&](double share) {
      if (!onProgress) return;
      const std::scoped_lock lock(progress);
      shares[index] = share;
      onProgress(kReadingShare * std::accumulate(shares.begin(), shares.end(), 0.0) /
                 static_cast<double>(files.size()));
    };
    recordings[index] =
        readRecording({files[index], stop, report, std::max<std::size_t>(1, coreCount() / files.size())});
  });
  numberRanks(recordings);
  Trace trace = buildTrace(std::move(recordings), stop);
  if (onProgress) onProgress(1);
  return trace;
}

}  // namespace tb
