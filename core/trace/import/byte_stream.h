#pragma once

#include <memory>
#include <string>

#include "core/base/files.h"

struct inflate_state;

namespace tb {

/// A file's bytes, inflated if it starts with gzip's magic number.
class ByteStream {
 public:
  explicit ByteStream(const fs::path& path);
  ~ByteStream();

  /// Returns the number of bytes read: 0 at the end, and where a gzip stream is cut or damaged.
  std::size_t read(char* buffer, std::size_t capacity);
  bool damaged() const { return damaged_; }
  /// How much of the file has been read, from 0 to 1. Always 0 for a pipe.
  double progress() const;

 private:
  bool refill();

  InputFile file_;
  std::string input_;
  std::string_view unread_;
  std::unique_ptr<inflate_state> inflater_;
  std::size_t size_ = 0;
  std::size_t position_ = 0;
  bool damaged_ = false;
};

}  // namespace tb
