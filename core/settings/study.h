#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/document/parse.h"
#include "core/model/model_source.h"
#include "core/settings/capabilities.h"
#include "core/settings/field_values.h"
#include "core/settings/outlook.h"

namespace tb {

inline constexpr std::size_t kMostCandidates = 500;

struct Candidate {
  std::string name;
  Settings settings;
  Diagnostics diagnostics = {};  // an error here blocks only this candidate
};

struct Study {
  std::optional<ModelSource> model;
  Conditions conditions;
  std::string baseline;
  std::vector<Candidate> candidates;
  bool defaultCandidates = false;  // the file lists none

  Value root;                         // the document as written; null if it cannot be parsed
  Diagnostics diagnostics;            // all of them, the candidates' too, in the order of the text
  std::optional<Diagnostic> blocker;  // the first error outside the candidates: with one, nothing can run

  /// measure.target, or empty.
  const std::string& target() const { return conditions["measure.target"].text(); }
  const Candidate* find(std::string_view name) const;
  /// With paths as the file has them; in `conditions` they are absolute.
  Conditions conditionsAsWritten() const;
  /// The canonical form, with the defaults for the baseline and the candidates filled in.
  Value toValue() const;
};

/// Whether a document is a study rather than settings.
bool isStudy(const Value& root);

/// Reads and validates a study, as much of it as makes sense. The model's path is relative to `folder`.
Study readStudy(std::string_view text, const fs::path& folder, const Capabilities& capabilities,
                const Outlook& outlook = {});
Study readStudy(Document document, const fs::path& folder, const Capabilities& capabilities, const Outlook& outlook);

/// What is worth trying first on a model of this name.
std::vector<Candidate> defaultCandidates(std::string_view model, bool onGpu);

/// The text of a study for a model, with the default candidates written out.
std::string newStudyText(std::string_view model, bool onGpu);

/// "A" for the first candidate, and "AA" after "Z".
std::string candidateLetter(std::size_t index);

}  // namespace tb
