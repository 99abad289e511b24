#pragma once

#include <QString>

#include "ui/state/trace_state.h"

namespace tb::ui {

/// The text drawn on a slice.
QString labelOf(const Trace& trace, LabelId label);

/// A slice's name and times and, with `inFull`, all its facts, a line each.
QString describeSlice(const ShownTrace& shown, SliceIndex slice, bool inFull);

QString describeValue(const Counter& counter, double value);

}  // namespace tb::ui
