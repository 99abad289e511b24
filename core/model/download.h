#pragma once

#include <optional>
#include <string_view>

namespace tb {

/// Whether a runner's phase tells of a download, as in "downloading weights, 42% of 522.7 MiB".
bool isDownloading(std::string_view phase);
/// Empty for another phase, and where the file's size is not known.
std::optional<int> downloadedPercent(std::string_view phase);

}  // namespace tb
