#include "profiling/host/process/gzip_file.h"

#include <array>
#include <stdexcept>

#include <isa-l/igzip_lib.h>

namespace tb {

struct GzipFile::State {
  isal_zstream stream;
  std::array<std::uint8_t, ISAL_DEF_LVL2_DEFAULT> workspace;
  std::array<std::uint8_t, std::size_t{1} << 18> output;
};

GzipFile::GzipFile(const fs::path& path) : file_(path), state_(std::make_unique<State>()) {
  isal_zstream& stream = state_->stream;
  isal_deflate_init(&stream);
  stream.gzip_flag = IGZIP_GZIP;
  stream.level = 2;
  stream.level_buf = state_->workspace.data();
  stream.level_buf_size = state_->workspace.size();
}

GzipFile::~GzipFile() = default;

void GzipFile::deflate(std::string_view bytes, bool last) {
  isal_zstream& stream = state_->stream;
  stream.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));  // it only reads
  stream.avail_in = static_cast<std::uint32_t>(bytes.size());
  stream.end_of_stream = last ? 1 : 0;
  do {
    stream.next_out = state_->output.data();
    stream.avail_out = state_->output.size();
    if (isal_deflate(&stream) != COMP_OK) throw std::logic_error("ISA-L failed to compress.");
    file_.write({reinterpret_cast<const char*>(state_->output.data()), state_->output.size() - stream.avail_out});
  } while (last ? stream.internal_state.state != ZSTATE_END : stream.avail_in > 0);
}

void GzipFile::commit() {
  deflate({}, true);
  file_.commit();
}

}  // namespace tb
