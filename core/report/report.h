#pragma once

#include <string>

#include "core/results/result_folder.h"

namespace tb {

/// The result as a self-contained HTML page, with no scripts or external resources. With its folder, the
/// page also has what the traces there explain.
std::string htmlReport(const RunResult& result, const ResultFolder* folder = nullptr);
/// The result in GitHub-flavoured Markdown, for a pull request.
std::string markdownReport(const RunResult& result);

}  // namespace tb
