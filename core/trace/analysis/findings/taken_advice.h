#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/bottleneck.h"

namespace tb {

struct Settings;

// A trace shows only some of what its candidate has, so advice is checked against that candidate's settings too.

/// A bottleneck's or a finding's sentence without its closing advice.
std::string withoutAdvice(const std::string& message);
std::string sentenceFor(const Bottleneck& bottleneck, const Settings& settings);
void dropTakenAdvice(Table& findings, const Settings& settings);

}  // namespace tb
