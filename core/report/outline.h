#pragma once

#include <vector>

#include "core/tuning/wording.h"

namespace tb {

/// In plain text. A heading that starts with ">" is that of a right-aligned column.
struct TextTable {
  Words headings;
  std::vector<Words> rows = {};
};

/// The winner first, then by speed.
std::vector<const CandidateResult*> bestFirst(const RunResult& result);

/// A row for each of `candidates`.
TextTable resultTable(const RunResult& result, const std::vector<const CandidateResult*>& candidates);
/// The planner's estimate, in the unit of the measured memory.
std::string plannedText(const ResultCells& cells, const CandidateResult& candidate);
/// Requested against ran, and the further figures.
TextTable factTable(const CandidateResult& candidate);
/// Without rows unless batch sizes were swept.
TextTable sweepTable(const RunResult& result);

/// The finding's lines of source, numbered, with its own marked.
std::string numberedExcerpt(const Finding& finding);

}  // namespace tb
