#include "profiling/host/ssh/upload_set.h"

#include <array>
#include <set>

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "core/base/installation.h"
#include "core/base/sha256.h"
#include "core/base/units.h"
#include "profiling/host/local/model_files.h"

namespace tb {
namespace {

/// Larger files, such as weights, are identified by path, size and modification time instead of a content hash.
constexpr std::int64_t kMaxHashedBytes = 64 << 20;
constexpr std::size_t kChunkBytes = 1 << 20;
constexpr std::size_t kTreeNameLength = 24;
constexpr const char* kCollector = "lib/tunebench/libtunebench_collector.so";

utsname ourSystem() {
  utsname system{};
  ::uname(&system);
  return system;
}

struct Version {
  std::int64_t size = -1;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;

  static Version of(const fs::path& file) {
    struct stat found{};
    if (::stat(file.c_str(), &found) != 0) return {};
    return {found.st_size, found.st_mtim.tv_sec, found.st_mtim.tv_nsec};
  }
  bool operator==(const Version&) const = default;
};

struct Item {
  fs::path file;
  Version version;

  bool isLarge() const { return version.size > kMaxHashedBytes; }

  std::string digest() const {
    if (!isLarge()) return sha256(readFile(file, kMaxHashedBytes));
    return sha256(fmt::format("{} {} {} {} {}", ourSystem().nodename, file.string(), version.size, version.seconds,
                              version.nanoseconds));
  }

  Value describe(const std::string& digest) const {
    if (!isLarge()) return Value::map({{"digest", digest}});
    return Value::map(
        {{"digest", digest}, {"path", file.string()}, {"size", version.size}, {"modified_s", version.seconds}});
  }
};

void upload(Connection& connection, const std::string& digest, const Item& item,
            const std::function<void(std::size_t)>& onSent) {
  InputFile file(item.file);
  connection.tell("store", {{"digest", digest}, {"size", item.version.size}});
  std::string chunk(kChunkBytes, '\0');
  for (std::int64_t left = item.version.size; left > 0;) {
    const std::size_t count = file.read(chunk.data(), chunk.size());
    if (count == 0 || Version::of(item.file) != item.version) {
      throw Error(Error::Kind::Invalid, "file_changed",
                  fmt::format("{} changed while it was sent.", item.file.string()), "Run again once it is written.");
    }
    connection.write({chunk.data(), count});
    left -= static_cast<std::int64_t>(count);
    onSent(count);
  }
}

/// The N of the newest GLIBC_2.N that a library names.
long glibcNeededBy(const fs::path& library) {
  constexpr std::string_view kPrefix = "GLIBC_2.";
  const std::string bytes = readFile(library, kMaxHashedBytes);
  long newest = 0;
  for (std::size_t at = bytes.find(kPrefix); at != std::string::npos; at = bytes.find(kPrefix, at + 1))
    newest = std::max(newest, std::strtol(&bytes[at + kPrefix.size()], nullptr, 10));
  return newest;
}

bool canLoad(const Connection& connection, const fs::path& library) {
  const std::string& libc = connection.fact("libc");
  return isFile(library) && connection.fact("architecture") == ourArchitecture() && libc.starts_with("2.") &&
         std::strtol(&libc[2], nullptr, 10) >= glibcNeededBy(library);
}

}  // namespace

std::string send(Connection& connection, const UploadSet& parcel,
                 const std::function<void(const Progress&)>& onProgress) {
  std::map<std::string, Item> items;  // by digest
  Value::Map digests;
  std::string manifest;
  for (const auto& [name, file] : parcel) {
    const Item item{file, Version::of(file)};
    const std::string digest = item.digest();
    items.emplace(digest, item);
    digests.emplace_back(name, digest);
    manifest.append(digest).append(name).push_back('\0');
  }
  const std::string tree = sha256(manifest).substr(0, kTreeNameLength);
  Value::List described;
  for (const auto& [digest, item] : items) described.push_back(item.describe(digest));
  const Words lacking = connection.ask("lacks", {{"tree", tree}, {"files", described}}).texts();

  std::erase_if(items, [wanted = std::set(lacking.begin(), lacking.end())](const auto& one) {
    return !wanted.contains(one.first);
  });
  double total = 0;
  double sent = 0;
  for (const auto& one : items) total += static_cast<double>(one.second.version.size);
  for (const auto& [digest, item] : items) {
    upload(connection, digest, item, [&](std::size_t count) {
      sent += static_cast<double>(count);
      if (onProgress) onProgress({"", "sending files", 0, 0, formatBytes(sent) + " of " + formatBytes(total)});
    });
  }
  connection.ask("assemble", {{"tree", tree}, {"digests", std::move(digests)}});
  return connection.fact("trees") + "/" + tree;
}

UploadSet runnerParcel(const Connection& connection) {
  const fs::path prefix = programFolder().parent_path();
  UploadSet parcel;
  // All but the first are for build-native.
  for (const char* part : {"python", "profiling/collector", "profiling/native", "core/trace/nvtx"}) {
    for (const fs::path& file : filesBelow(sharedFolder() / part)) parcel[file.lexically_relative(prefix)] = file;
  }
  if (canLoad(connection, prefix / kCollector)) parcel[kCollector] = prefix / kCollector;
  return parcel;
}

UploadSet studyParcel(const Study& study, const Words& alsoSend) {
  UploadSet parcel;
  for (const fs::path& file : filesOf(study, alsoSend)) parcel[file.relative_path()] = file;
  return parcel;
}

void addProgram(UploadSet& parcel) {
  const fs::path program = programFolder() / "tunebench";
  parcel["bin/tunebench"] = program;
  if (isFile(programFolder() / "loader")) {  // the headless package, which brings its own
    const fs::path prefix = programFolder().parent_path();
    parcel["bin/loader"] = programFolder() / "loader";
    for (const fs::path& file : filesBelow(prefix / "lib" / "program")) parcel[file.lexically_relative(prefix)] = file;
    return;
  }
  // The loader lists "\tNAME => PATH (ADDRESS)" for each library, and "\tPATH (ADDRESS)" for itself.
  ChildProcess listing({"ldd", program.string()});
  for (std::optional<std::string> line; (line = listing.readLine(std::chrono::seconds(1))) || !listing.outputEnded();) {
    const std::size_t slash = line ? line->find('/') : std::string::npos;
    if (slash == std::string::npos) continue;
    const std::size_t arrow = line->find(" => ");
    const bool isLoader = arrow == std::string::npos || slash < arrow;
    const std::size_t begin = arrow == std::string::npos ? slash : arrow + 4;
    // The loader is in bin because it, and not the program, is what /proc/self/exe will name.
    parcel[isLoader ? "bin/loader" : "lib/program/" + std::string(trimmed(line->substr(0, arrow)))] =
        line->substr(begin, line->rfind(" (") - begin);
  }
  if (parcel.contains("bin/loader")) return;
  throw Error(Error::Kind::Invalid, "cannot_send_program",
              fmt::format("ldd does not list the libraries of {}.", program.string()), "Install tunebench again.");
}

Words programCommand(const std::string& root) {
  // The loader expands $ORIGIN. A literal path might contain a colon, which would split it.
  return {root + "/bin/loader", "--library-path", "$ORIGIN/../lib/program", root + "/bin/tunebench"};
}

std::string ourArchitecture() {
  return ourSystem().machine;
}

}  // namespace tb
