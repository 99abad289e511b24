#include "core/trace/import/byte_stream.h"

#include <algorithm>

#include <isa-l/igzip_lib.h>

namespace tb {

ByteStream::ByteStream(const fs::path& path) : file_(path), input_(std::size_t{1} << 18, '\0') {
  std::error_code unknown;
  size_ = fs::file_size(path, unknown);
  if (unknown) size_ = 0;
  refill();
  if (unread_.starts_with("\x1F\x8B")) {
    inflater_ = std::make_unique<inflate_state>();
    isal_inflate_init(inflater_.get());
    inflater_->crc_flag = ISAL_GZIP;
  }
}

ByteStream::~ByteStream() = default;

bool ByteStream::refill() {
  if (unread_.empty()) {
    unread_ = {input_.data(), file_.read(input_.data(), input_.size())};
    position_ += unread_.size();
  }
  return !unread_.empty();
}

std::size_t ByteStream::read(char* buffer, std::size_t capacity) {
  if (!inflater_) {
    const std::size_t count = unread_.empty() ? file_.read(buffer, capacity) : unread_.copy(buffer, capacity);
    if (unread_.empty()) position_ += count;
    unread_.remove_prefix(std::min(count, unread_.size()));
    return count;
  }
  inflate_state& state = *inflater_;
  state.next_out = reinterpret_cast<std::uint8_t*>(buffer);
  state.avail_out = static_cast<std::uint32_t>(capacity);
  while (state.avail_out == capacity && !damaged_) {
    const bool haveInput = refill();
    if (state.block_state == ISAL_BLOCK_FINISH) {
      if (!unread_.starts_with('\x1F')) break;  // otherwise another member follows
      isal_inflate_reset(&state);
      state.crc_flag = ISAL_GZIP;
    }
    state.next_in = reinterpret_cast<std::uint8_t*>(input_.data() + (unread_.data() - input_.data()));
    state.avail_in = static_cast<std::uint32_t>(unread_.size());
    const bool failed = isal_inflate(&state) < 0;
    unread_.remove_prefix(unread_.size() - state.avail_in);
    damaged_ = failed || (!haveInput && state.avail_out == capacity && state.block_state != ISAL_BLOCK_FINISH);
  }
  return capacity - state.avail_out;
}

double ByteStream::progress() const {
  return size_ == 0 ? 0 : std::min(1.0, static_cast<double>(position_) / static_cast<double>(size_));
}

}  // namespace tb
