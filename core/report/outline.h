#pragma once

#include <vector>

#include "core/measure/verdict/wording.h"
#include "core/settings/sections/unmodelled.h"
#include "core/tables/table.h"

namespace tb {

/// The candidates in display order: the winner first, then by speed, with ineligible ones last.
std::vector<const CandidateResult*> bestFirst(const RunResult& result);

/// The main comparison table, in that order.
Table resultTable(const RunResult& result);
/// The sharding planner's memory estimate, in the same unit as the measured memory.
std::string plannedText(const ResultCells& cells, const CandidateResult& candidate);
/// One candidate's requested settings beside what ran, followed by its secondary figures.
Table factTable(const CandidateResult& candidate, const Conditions& conditions);
/// The batch-size sweep. It has no rows if there was no sweep.
Table sweepTable(const RunResult& result);

/// The job's keys that were not measured, and the values that were assumed.
Table unmodelledTable(const Unmodelled& unmodelled);

/// The finding's source excerpt with line numbers, and ">" on the line that it points to.
std::string numberedExcerpt(const Finding& finding);

}  // namespace tb
