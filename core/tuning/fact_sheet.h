#pragma once

#include "core/results/result.h"

namespace tb {

struct Fact {
  std::string label;
  std::string requested;  // empty for a figure that no setting asks for
  std::string found;
};

/// What was asked for, beside what the evidence shows to have run. What it does not show is "unknown".
std::vector<Fact> requestedAgainstRan(const CandidateResult& candidate);

/// Percentiles, rates and errors, without those that were not measured.
std::vector<Fact> furtherFigures(const CandidateResult& candidate);

}  // namespace tb
