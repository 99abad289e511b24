#pragma once

#include <memory>

#include "core/base/files.h"

namespace tb {

/// An AtomicFile that is compressed as it is written.
class GzipFile {
 public:
  explicit GzipFile(const fs::path& path);
  ~GzipFile();

  void write(std::string_view bytes) { deflate(bytes, false); }
  void commit();

 private:
  struct State;

  void deflate(std::string_view bytes, bool last);

  AtomicFile file_;
  std::unique_ptr<State> state_;
};

}  // namespace tb
