#pragma once

#include "core/document/value.h"
#include "ui/widgets/split_bars.h"

namespace tb::ui {

/// A bar for a script's step, from its `parts_ms`.
SplitBars::Stack stackOfStep(const QString& title, const Value& partsMs);

}  // namespace tb::ui
