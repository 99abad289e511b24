#pragma once

#include <QString>

#include "ui/state/workspace.h"
#include "ui/theme/theme.h"

namespace tb::ui {

/// A candidate's status, in a few words.
struct CandidateSummary {
  QString text;
  Tone tone = Tone::Muted;
  QString icon = {};
};

CandidateSummary summarize(const Workspace& workspace, const Candidate& candidate);

/// The colour that goes with outcomeText().
Tone toneOf(const RunResult& result, const CandidateResult& candidate);
Tone toneOf(const Finding& finding);

QString capitalized(QString text);

}  // namespace tb::ui
