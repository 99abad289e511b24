#pragma once

#include "ui/timeline/scene.h"

namespace tb::ui {

/// Sets each section's matches to the slices whose full or short name contains `text`, ignoring case, and returns their
/// number. An empty text ends the search.
std::size_t searchSlices(Scene& scene, const QString& text);

/// The match after or before `from`, by section and time, wrapping at the ends. Without `from`, the first in or after
/// the view.
std::optional<SliceRef> nextMatch(const Scene& scene, std::optional<SliceRef> from, int direction);

}  // namespace tb::ui
