#pragma once

#include "core/results/result.h"

namespace tb {

struct Fact {
  std::string label;
  std::string requested;  // empty for a figure that no setting asks for
  std::string found;
};

/// Rows that set each requested setting beside what was observed to run, or "unknown" if it was not observed.
std::vector<Fact> requestedAgainstRan(const CandidateResult& candidate);

/// Rows for percentiles, rates and numerical errors, omitting those that were not measured.
std::vector<Fact> furtherFigures(const CandidateResult& candidate, const Conditions& conditions);

}  // namespace tb
