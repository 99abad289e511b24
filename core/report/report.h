#pragma once

#include <string>

#include "core/results/result.h"

namespace tb {

/// The result as a self-contained HTML page, with no scripts or external resources.
std::string htmlReport(const RunResult& result);
/// The result in GitHub-flavoured Markdown, for a pull request.
std::string markdownReport(const RunResult& result);

}  // namespace tb
