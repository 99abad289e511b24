#include "profiling/collector/spool.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <utility>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tb::collector::spool {

Window window;

namespace {

struct File {
  std::mutex mutex;  // over all but the atomics
  std::string folder;
  std::string path;
  std::size_t size = 0;
  pthread_key_t chunkKey{};
  std::atomic<FileHeader*> header = nullptr;
  std::atomic<int> error = 0;  // once set, nothing more is written: a gap would pair the wrong ends of ranges
};

/// The spool's state. It is never destroyed, since other threads keep recording while the process exits.
File& file() {
  static File& instance = *new File;
  return instance;
}

thread_local ChunkHeader* ownChunk = nullptr;

void releaseOwnChunk(void* /*unused*/ = nullptr) {
  if (ownChunk != nullptr) ::munmap(ownChunk, kChunkBytes);
  ownChunk = nullptr;
}

void forgetParent() {
  releaseOwnChunk();
  if (FileHeader* header = file().header.exchange(nullptr)) ::munmap(header, kHeaderBytes);
  file().size = 0;
  file().mutex.unlock();
}

/// Grows the file and maps the new part. It reopens the file each time, as a program may close unknown descriptors, and
/// allocates the space first, as a full disk would otherwise raise SIGBUS.
void* extend(std::size_t bytes) {
  File& state = file();
  const int descriptor =
      ::open(state.path.c_str(), O_RDWR | O_CLOEXEC | (state.size == 0 ? O_CREAT | O_EXCL : 0), 0600);
  const auto offset = static_cast<off_t>(state.size);
  int error = descriptor < 0 ? errno : EINTR;
  while (descriptor >= 0 && error == EINTR) error = ::posix_fallocate(descriptor, offset, static_cast<off_t>(bytes));
  void* memory = error != 0 ? nullptr : ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
  if (memory == MAP_FAILED) error = errno;
  if (descriptor >= 0) ::close(descriptor);
  if (error != 0) {
    state.error = error;
    return nullptr;
  }
  state.size += bytes;
  return memory;
}

/// Creates the file and its header if needed. The caller must hold the mutex.
bool ensureHeader() {
  File& state = file();
  if (state.error != 0 || state.folder.empty()) return false;
  if (state.header != nullptr) return true;
  // With the time, since a process keeps its id through exec.
  state.path = state.folder + "/" + std::to_string(::getpid()) + "-" + std::to_string(now()) + kSpoolExtension;
  auto* header = static_cast<FileHeader*>(extend(kHeaderBytes));
  if (header == nullptr) {
    std::fprintf(stderr, "tunebench: process %d is not recorded: %s cannot be written (%s).\n", ::getpid(),
                 state.folder.c_str(), std::strerror(state.error));
    return false;
  }
  header->pid = static_cast<std::uint32_t>(::getpid());
  header->end = window.end;
  std::snprintf(header->program.data(), header->program.size(), "%s", program_invocation_short_name);
  header->magic = kSpoolMagic;
  state.header = header;
  return true;
}

/// Writes all the bytes at `offset`. Returns 0 or an errno value.
int writeAt(int descriptor, const void* data, std::size_t bytes, std::size_t offset) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count =
        ::pwrite(descriptor, static_cast<const char*>(data) + done, bytes - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return 0;
}

/// Copies this thread's chunk to the end of the file. The header goes last, so a partial copy is never read.
bool emptyOwnChunk() {
  File& state = file();
  if (state.error != 0) return false;
  std::unique_lock lock(state.mutex);
  const std::size_t offset = std::exchange(state.size, state.size + kChunkBytes);
  const int descriptor = ::open(state.path.c_str(), O_WRONLY | O_CLOEXEC);
  int error = descriptor < 0 ? errno : 0;
  lock.unlock();
  ChunkHeader header = *ownChunk;
  header.isCopy = 1;
  if (error == 0) error = writeAt(descriptor, ownChunk + 1, header.usedBytes - sizeof header, offset + sizeof header);
  if (error == 0) error = writeAt(descriptor, &header, sizeof header, offset);
  if (descriptor >= 0) ::close(descriptor);
  if (error != 0) {
    state.error = error;
    return false;
  }
  std::atomic_ref(ownChunk->usedBytes).store(sizeof header);
  std::atomic_ref(ownChunk->serial).store(header.serial + 1);
  return true;
}

bool makeRoom() {
  const int programsError = errno;
  if (ownChunk != nullptr && emptyOwnChunk()) {
    errno = programsError;
    return true;
  }
  releaseOwnChunk();
  if (file().error == 0) {
    const std::lock_guard lock(file().mutex);
    if (ensureHeader()) ownChunk = static_cast<ChunkHeader*>(extend(kChunkBytes));
  }
  if (ownChunk != nullptr) {
    ownChunk->thread = static_cast<std::uint32_t>(::syscall(SYS_gettid));
    ::pthread_getname_np(::pthread_self(), ownChunk->threadName.data(), ownChunk->threadName.size());
    ownChunk->usedBytes = sizeof(ChunkHeader);
    ::pthread_setspecific(file().chunkKey, ownChunk);
  } else {
    countLoss(kUnwritten, 1);
  }
  errno = programsError;
  return ownChunk != nullptr;
}

/// Appends a record to this thread's chunk. `fill` writes the payload into zeroed memory.
template <typename Fill>
void appendRecord(Kind kind, std::uint32_t id, Nanoseconds time, std::size_t payloadBytes, Fill fill) {
  const auto bytes = static_cast<std::uint16_t>((sizeof(RecordHead) + payloadBytes + 7) / 8 * 8);
  ChunkHeader* chunk = ownChunk;
  if (chunk == nullptr || chunk->usedBytes + bytes > kChunkBytes) {
    if (!makeRoom()) return;
    chunk = ownChunk;
  }
  const std::uint32_t used = chunk->usedBytes;
  char* at = reinterpret_cast<char*>(chunk) + used;
  const RecordHead head{kind, bytes, id, time};
  std::memcpy(at, &head, sizeof head);
  std::memset(at + sizeof head, 0, bytes - sizeof head);  // a chunk that was emptied still has its old records
  fill(at + sizeof head);
  std::atomic_ref(chunk->usedBytes).store(used + bytes, std::memory_order_release);
}

}  // namespace

bool chooseFolder(const std::string& folder) {
  const std::lock_guard lock(file().mutex);
  if (!file().folder.empty()) return false;
  file().folder = folder;
  ::pthread_key_create(&file().chunkKey, releaseOwnChunk);
  ::pthread_atfork([] { file().mutex.lock(); }, [] { file().mutex.unlock(); }, forgetParent);
  return true;
}

bool hasFolder() {
  const std::lock_guard lock(file().mutex);
  return !file().folder.empty();
}

int create() {
  const std::lock_guard lock(file().mutex);
  ensureHeader();
  return file().error;
}

void append(Kind kind, std::uint32_t id, Nanoseconds time, std::string_view text, std::string_view second) {
  text = text.substr(0, kLongestText);
  second = second.substr(0, kLongestText);
  appendRecord(kind, id, time, text.size() + second.size() + (second.empty() ? 0 : 1), [&](char* payload) {
    text.copy(payload, text.size());
    if (!second.empty()) second.copy(payload + text.size() + 1, second.size());
  });
}

void append(Kind kind, std::uint32_t id, Nanoseconds time, const Call& call) {
  appendRecord(kind, id, time, sizeof call, [&](char* payload) { std::memcpy(payload, &call, sizeof call); });
}

void append(Kind kind, std::uint32_t id, Nanoseconds time, const Work& work) {
  appendRecord(kind, id, time, sizeof work, [&](char* payload) { std::memcpy(payload, &work, sizeof work); });
}

void notice(std::string_view sentence) {
  append(Kind::Notice, 0, now(), sentence);
}

void countLoss(Loss cause, std::uint64_t records) {
  if (FileHeader* header = file().header) std::atomic_ref(header->losses[cause]).fetch_add(records);
}

void setGpuState(GpuState state) {
  if (FileHeader* header = file().header) std::atomic_ref(header->gpu).store(state);
}

void closeWindow() {
  window.end = std::min(window.end.load(), now());
  if (FileHeader* header = file().header) std::atomic_ref(header->end).store(window.end);
}

}  // namespace tb::collector::spool
