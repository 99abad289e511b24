#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/document/value.h"

namespace tb {

/// A framework whose files are recognised only to be refused by name.
struct OtherFramework {
  std::string name;  // "deepspeed"
  std::string cause;
  std::string remedy;
};

/// The framework that a file belongs to, if it is one of those. `root` is null if the text did not parse.
std::optional<OtherFramework> findOtherFramework(const Value& root, std::string_view text, bool isScript);

}  // namespace tb
