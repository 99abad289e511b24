#pragma once

#include <string>
#include <string_view>

namespace tb {

/// The user's source or a stack trace, for a file that may be shared: whatever looks like a credential becomes "•••".
std::string withoutSecrets(std::string_view text);

}  // namespace tb
