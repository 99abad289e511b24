#include "ui/state/candidate_summary.h"

#include "core/document/yaml.h"
#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/wording.h"
#include "ui/base/strings.h"

namespace tb::ui {
namespace {

/// Summarises the changed settings: "compile · bfloat16".
QString briefly(const Settings& settings) {
  Words parts;
  for (const Field* field : settings.changedFields()) {
    const Value& value = settings.valueAt(field->key);
    if (field->key == keys::compile::enabled) {
      parts.emplace_back("compile");
    } else if (value.isText() || (value.isList() && !contains(value.texts(), ""))) {
      parts.push_back(value.isText() ? value.text() : join(value.texts(), ", "));
    } else {
      parts.push_back(field->path().back() + (value.isTrue() || value.isMap() ? "" : " " + toYamlLine(value)));
    }
  }
  return parts.empty() ? "PyTorch's defaults" : qs(join(parts, " · "));
}

}  // namespace

CandidateSummary summarize(const Workspace& workspace, const Candidate& candidate) {
  const RunState& run = workspace.run;
  if (run.isRunning() && run.progress().candidate == candidate.name) {
    return {capitalized(qs(run.progress().phase + "… " + formatClock(run.phaseSeconds()))), Tone::Accent};
  }
  if (const Diagnostic* error = firstError(candidate.diagnostics)) return {qs(error->message), Tone::Error, "error"};
  const CandidateResult* measured = run.find(candidate.name);
  if (measured == nullptr)
    return {briefly(candidate.settings), Tone::Muted, candidate.diagnostics.empty() ? "" : "warning"};
  if (run.isOutOfDate(workspace.study(), candidate)) return {"Out of date", Tone::Warning, "warning"};

  const Tone tone = toneOf(*run.result(), *measured);
  if (!measured->medianMs) {
    return {capitalized(qs(outcomeText(*run.result(), *measured))), tone, tone == Tone::Error ? "error" : ""};
  }
  QString text = qs(formatMilliseconds(*measured->medianMs));
  if (measured->speedup && candidate.name != run.result()->baseline) text += " · " + qs(speedupText(*measured));
  if (whyIneligible(*run.result(), *measured))
    return {text + " · " + qs(outcomeText(*run.result(), *measured)), tone, "warning"};
  return {text, tone, run.result()->winner == candidate.name ? "star" : ""};
}

Tone toneOf(const RunResult& result, const CandidateResult& candidate) {
  if (candidate.status == Status::Pending || candidate.status == Status::Cancelled) return Tone::Muted;
  if (candidate.status == Status::Unavailable || (candidate.status == Status::Ok && whyIneligible(result, candidate)))
    return Tone::Warning;
  if (candidate.status != Status::Ok) return Tone::Error;
  return result.winner == candidate.name ? Tone::Better : Tone::Muted;
}

Tone toneOf(const Finding& finding) {
  if (finding.weight == Finding::Weight::Note) return Tone::Muted;
  return finding.weight == Finding::Weight::Failure ? Tone::Error : Tone::Warning;
}

QString capitalized(QString text) {
  return text.replace(0, 1, text.left(1).toUpper());
}

}  // namespace tb::ui
