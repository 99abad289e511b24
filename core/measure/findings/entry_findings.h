#pragma once

#include "core/backends/backend.h"
#include "core/measure/findings/fact_sheet.h"

namespace tb {

/// Reports each entry of `modules` whose settings did not take effect.
void judgeEntries(EffectReport& report);

/// A row for each entry: what it asks for, and what its modules were seen to do.
std::vector<Fact> entryFacts(const CandidateResult& candidate);

/// The settings that an entry spells out, in a few words: "no autocast, compile".
std::string describeEntry(const Settings& own);

}  // namespace tb
