#include <atomic>
#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace tb {
namespace {

constexpr std::size_t kMaxAttributeBytes = 1 << 16;  // Linux's limit for a value, and for the list of names
constexpr std::size_t kCopiedAtOnce = 1 << 20;

std::string linkTo(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

/// Copies a file's owner, mode, ACLs and other extended attributes. False if the owner or an attribute cannot be set.
bool copyMetadata(const fs::path& from, const struct stat& status, int to) {
  bool whole = ::fchown(to, status.st_uid, status.st_gid) == 0;
  std::string names(kMaxAttributeBytes, '\0');
  std::string value(kMaxAttributeBytes, '\0');
  names.resize(static_cast<std::size_t>(std::max<ssize_t>(0, ::listxattr(from.c_str(), names.data(), names.size()))));
  for (const std::string& name : split(names, '\0')) {
    const ssize_t size = name.empty() ? -1 : ::getxattr(from.c_str(), name.c_str(), value.data(), value.size());
    if (size >= 0) whole &= ::fsetxattr(to, name.c_str(), value.data(), static_cast<std::size_t>(size), 0) == 0;
  }
  ::fchmod(to, status.st_mode & 07777);
  return whole;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  struct stat existing{};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) throw cannotWrite(path_, errno);
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) throw cannotWrite(path_, errno);
  path_ = exists ? fs::canonical(path) : path;
  static std::atomic<unsigned> serial;
  temporary_ = path_.parent_path() / fmt::format(".tunebench-{}-{}.tmp", ::getpid(), serial++);
  // An O_TMPFILE file leaves nothing behind, however this process ends. NFS does not support it.
  descriptor_ = ::open((path_.parent_path() / ".").c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
  nameless_ = descriptor_ >= 0;
  if (!nameless_) descriptor_ = ::open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw cannotWrite(path_, errno);
  inPlace_ = exists && (!copyMetadata(path_, existing, descriptor_) || existing.st_nlink > 1);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (!temporary_.empty() && !nameless_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw cannotWrite(path_, errno);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (::fsync(descriptor_) != 0) throw cannotWrite(path_, errno);
  if (nameless_) {
    ::unlink(temporary_.c_str());  // a leftover from an earlier process with the same pid
    if (::linkat(AT_FDCWD, linkTo(descriptor_).c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      throw cannotWrite(path_, errno);
    nameless_ = false;
  }
  if (inPlace_) return copyOver();
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) throw cannotWrite(path_, errno);
  temporary_.clear();
}

void AtomicFile::copyOver() {
  const fs::path copy = std::exchange(temporary_, {});  // kept if this fails half way
  InputFile source(copy);
  ::close(descriptor_);
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  try {
    std::string chunk(kCopiedAtOnce, '\0');
    while (const std::size_t count = source.read(chunk.data(), chunk.size())) write({chunk.data(), count});
    if (::ftruncate(descriptor_, ::lseek(descriptor_, 0, SEEK_CUR)) != 0 || ::fsync(descriptor_) != 0)
      throw cannotWrite(path_, errno);
  } catch (const Error& error) {
    throw Error(error.kind(), error.code(), error.what(), fmt::format("Its new content is in {}.", copy.string()));
  }
  ::unlink(copy.c_str());
}

}  // namespace tb
