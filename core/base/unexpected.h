#pragma once

#include <new>

#include "core/base/error.h"

namespace tb {

/// Converts an unexpected exception into an Error to show: out of memory, or else an internal error.
inline Error asError(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {
        Error::Kind::Invalid, "out_of_memory", "This machine's memory ran out.",
        "Close other programs, or raise the memory limit. For a large trace, open fewer ranks or record fewer steps."};
  }
  return {Error::Kind::Invalid, "internal", error.what(), "Please report this, with what you did."};
}

}  // namespace tb
