#include "core/base/files.h"

#include <cerrno>
#include <cstdlib>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/units.h"

namespace tb {
namespace {

Error cannotRead(const fs::path& path, int number) {
  return {Error::Kind::Unreadable, "unreadable_file",
          fmt::format("Cannot read {}: {}.", path.string(), std::generic_category().message(number)),
          number == EACCES ? "Check its permissions." : "Check the path."};
}

fs::path userFolder(const char* variable, const char* belowHome) {
  const fs::path chosen = environmentVariable(variable);
  return (chosen.is_absolute() ? chosen : fs::path(environmentVariable("HOME")) / belowHome) / "tunebench";
}

}  // namespace

Error cannotWrite(const fs::path& path, int number) {
  const bool full = number == ENOSPC || number == EDQUOT;
  return {Error::Kind::Invalid, "unwritable_file",
          fmt::format("Cannot write {}: {}.", path.string(), std::generic_category().message(number)),
          full ? "Free some space, or choose another place." : "Choose an existing folder that you may write to."};
}

InputFile::InputFile(fs::path path) : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw cannotRead(path_, errno);
}

InputFile::~InputFile() {
  ::close(descriptor_);
}

std::size_t InputFile::read(char* buffer, std::size_t capacity) {
  std::size_t filled = 0;
  while (filled < capacity) {
    const ssize_t count = ::read(descriptor_, buffer + filled, capacity - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw cannotRead(path_, errno);
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  return filled;
}

FolderLock::FolderLock(const fs::path& folder) {
  makeFolder(folder);
  descriptor_ = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Any other failure means a file system without locks.
  if (descriptor_ < 0 || ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  ::close(descriptor_);
  throw Error(Error::Kind::Usage, "folder_in_use", fmt::format("Another run is writing to {}.", folder.string()),
              "Wait for it to end, or choose another folder.");
}

FolderLock::~FolderLock() {
  ::flock(descriptor_, LOCK_UN);  // close() is not enough: a child between fork and exec shares the descriptor
  ::close(descriptor_);
}

std::string readFile(const fs::path& path, std::size_t limit) {
  constexpr std::size_t kChunk = 1 << 16;
  InputFile file(path);
  std::string content;
  for (std::size_t count = kChunk; count == kChunk;) {
    const std::size_t before = content.size();
    content.resize(before + kChunk);
    count = file.read(content.data() + before, kChunk);
    content.resize(before + count);
    if (content.size() > limit) {
      throw Error(Error::Kind::Invalid, "too_large",
                  fmt::format("{} is over the limit of {}.", path.string(), formatBytes(static_cast<double>(limit))),
                  "Check that it is the right file.");
    }
  }
  return content;
}

std::string readHead(const fs::path& path, std::size_t count) {
  std::string head(count, '\0');
  head.resize(InputFile(path).read(head.data(), count));
  return head;
}

void writeFile(const fs::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

void makeFolder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw cannotWrite(path, error.value());
}

bool isFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool isFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path cacheFolder() {
  return userFolder("XDG_CACHE_HOME", ".cache");
}
fs::path dataFolder() {
  return userFolder("XDG_DATA_HOME", ".local/share");
}

std::string environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace tb
