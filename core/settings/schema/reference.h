#pragma once

#include <string>

namespace tb {

/// The schema as a Markdown page: docs/settings.md.
std::string settingsReference();

}  // namespace tb
