#pragma once

#include <optional>
#include <string_view>

namespace tb {

/// Whether a runner's phase text reports a download, as in "downloading weights, 42% of 522.7 MiB".
bool isDownloading(std::string_view phase);
/// The percentage in a download's phase text; empty for another phase, or if the file's size is unknown.
std::optional<int> downloadedPercent(std::string_view phase);

}  // namespace tb
