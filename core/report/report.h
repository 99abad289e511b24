#pragma once

#include <string>

#include "core/results/result.h"

namespace tb {

/// One page with no script, and nothing to fetch.
std::string htmlReport(const RunResult& result);
/// For a pull request, in GitHub's dialect.
std::string markdownReport(const RunResult& result);

}  // namespace tb
