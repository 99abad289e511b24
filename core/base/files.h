#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tb {

namespace fs = std::filesystem;

/// A file open for reading. Failures are thrown as Error.
class InputFile {
 public:
  explicit InputFile(fs::path path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  /// Fills the buffer unless the file ends first; returns the number of bytes read.
  std::size_t read(char* buffer, std::size_t capacity);

 private:
  fs::path path_;
  int descriptor_;
};

/// A file that appears whole on commit(), or not at all. It keeps the owner and attributes of the file that it
/// replaces, and writes through a symbolic link. Where a new file could not, or would split hard links, the finished
/// content is copied over the old. Failures are thrown as Error.
class AtomicFile {
 public:
  explicit AtomicFile(const fs::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  void copyOver();

  fs::path path_;
  fs::path temporary_;  // empty once committed, and for devices and pipes, which are written directly
  int descriptor_ = -1;
  bool nameless_ = false;
  bool inPlace_ = false;
};

/// Makes the folder, and keeps other runs out of it for as long as it lives. Throws Error if one is there.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_ = -1;
};

class Error;
/// `number` is errno's.
Error cannotWrite(const fs::path& path, int number);

/// Refuses a file of more than `limit` bytes.
std::string readFile(const fs::path& path, std::size_t limit);
/// The first `count` bytes, or fewer.
std::string readHead(const fs::path& path, std::size_t count);
void writeFile(const fs::path& path, std::string_view content);
void makeFolder(const fs::path& path);

/// False also where the path cannot be looked at.
bool isFile(const fs::path& path);
bool isFolder(const fs::path& path);

/// Follows XDG_CACHE_HOME and XDG_DATA_HOME.
fs::path cacheFolder();
fs::path dataFolder();

/// Empty if unset.
std::string environmentVariable(const char* name);

}  // namespace tb
