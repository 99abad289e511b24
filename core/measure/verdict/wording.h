#pragma once

#include <string>

#include "core/base/units.h"
#include "core/results/result.h"

namespace tb {

/// The verdict in words, for the window and the terminal alike.
struct Headline {
  std::string title;
  std::string detail;
  Words notes;
};

Headline headline(const RunResult& result);

/// "1.85×", "≈ 1.01×" for a tie with the baseline, or a dash.
std::string speedupText(const CandidateResult& candidate);
/// "1.81–1.88", or a dash.
std::string intervalText(const CandidateResult& candidate);
std::string tokenTimeText(const TokenTime& time);
/// "winner", "slower", "fell back", "crashed" and so on.
std::string outcomeText(const RunResult& result, const CandidateResult& candidate);

/// The cells of a candidate's row in a table, with one unit and number of decimals for each column.
class ResultCells {
 public:
  explicit ResultCells(const RunResult& result);

  std::string median(const CandidateResult& candidate) const;
  std::string mean(const CandidateResult& candidate) const;
  std::string memory(const CandidateResult& candidate) const;
  static std::string compileTime(const CandidateResult& candidate);
  static std::string stepsToRepay(const CandidateResult& candidate);
  std::string outputs(const CandidateResult& candidate) const;
  static std::string traceOverhead(const CandidateResult& candidate);
  std::string energy(const CandidateResult& candidate) const;
  bool hasEnergy() const { return energy_.has_value(); }

 private:
  const RunResult& result_;
  Scale time_;
  Scale memory_;
  std::optional<Scale> energy_;
};

}  // namespace tb
