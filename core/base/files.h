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

/// Writes a file atomically: it appears whole on commit(), or not at all. It keeps the owner and attributes of the file
/// that it replaces, and follows a symbolic link. If a rename would lose those or break hard links, the finished
/// content is copied over the old file instead. Failures are thrown as Error.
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

/// Creates a folder and locks it against other runs until destruction. Throws Error if another run holds the lock.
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
/// The Error for a failed write. `number` is the errno value.
Error cannotWrite(const fs::path& path, int number);

/// Reads a whole file. Throws Error if it is larger than `limit` bytes.
std::string readFile(const fs::path& path, std::size_t limit);
/// Reads the first `count` bytes of a file, or all of a shorter one.
std::string readHead(const fs::path& path, std::size_t count);
void writeFile(const fs::path& path, std::string_view content);
void makeFolder(const fs::path& path);

/// Like fs::is_regular_file and fs::is_directory, but an inaccessible path gives false instead of throwing.
bool isFile(const fs::path& path);
bool isFolder(const fs::path& path);

/// tunebench's per-user folders, under XDG_CACHE_HOME and XDG_DATA_HOME or their defaults.
fs::path cacheFolder();
fs::path dataFolder();

/// The variable's value; empty if it is unset.
std::string environmentVariable(const char* name);

}  // namespace tb
