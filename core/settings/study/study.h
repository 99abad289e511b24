#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/document/parse.h"
#include "core/hardware/capabilities.h"
#include "core/model/model_source.h"
#include "core/settings/schema/field_values.h"
#include "core/settings/sections/assumptions.h"

namespace tb {

inline constexpr std::size_t kMaxCandidates = 500;

struct Candidate {
  std::string name;
  Settings settings;
  Diagnostics diagnostics = {};  // an error here blocks only this candidate
};

/// A parsed and validated study file: a model, its workload, and the candidates to compare.
struct Study {
  std::optional<ModelSource> model;
  Conditions conditions;
  std::string baseline;
  std::vector<Candidate> candidates;
  bool defaultCandidates = false;  // the file lists no candidates, so the defaults are used

  Value root;                         // the document as written; null if it cannot be parsed
  Diagnostics diagnostics;            // all of them, the candidates' too, in the order of the text
  std::optional<Diagnostic> blocker;  // the first error outside the candidates: with one, nothing can run

  /// The target framework (measure.target); empty if there is none.
  const std::string& target() const { return conditions.get(keys::measure::target); }
  bool isCommand() const { return model && model->isCommand(); }
  const Candidate* find(std::string_view name) const;
  /// `conditions` with its paths as the file has them, instead of absolute.
  Conditions conditionsAsWritten() const;
  /// The canonical form, with the defaults for the baseline and the candidates filled in.
  Value toValue() const;
};

/// The model or the command that a study's document names. Throws Error.
ModelSource sourceIn(const Value& root, const fs::path& folder);

/// Whether a document is a study rather than settings.
bool isStudy(const Value& root);

/// Reads and validates a study, as much of it as makes sense. The model's path is relative to `folder`.
Study readStudy(std::string_view text, const fs::path& folder, const Capabilities& capabilities,
                const Assumptions& assumptions = {});
Study readStudy(Document document, const fs::path& folder, const Capabilities& capabilities,
                const Assumptions& assumptions);

/// The candidates for a study that lists none. Of `model`, only whether it is exported or a command matters.
std::vector<Candidate> defaultCandidates(std::string_view model, bool onGpu);

/// The text of a study for a model, to be stored in `folder`, with the default candidates written out.
std::string newStudyText(const ModelSource& model, const fs::path& folder, bool onGpu);

/// A candidate's short label: "A" for the first, and "AA" after "Z".
std::string candidateLetter(std::size_t index);

}  // namespace tb
