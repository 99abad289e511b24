#include "ui/widgets/step_parts.h"

#include "core/report/script_outline.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {

SplitBars::Stack stackOfStep(const QString& title, const Value& partsMs) {
  // The palette of the classes of work, in the order of kStepParts.
  constexpr WorkClass kColors[] = {WorkClass::Copy, WorkClass::Matmul, WorkClass::Fused, WorkClass::Attention,
                                   WorkClass::Elementwise};
  SplitBars::Stack stack{title, {}};
  for (const char* part : kStepParts)
    stack.segments.push_back({QString(part).replace(0, 1, QChar(*part).toUpper()),
                              colorOf(kColors[stack.segments.size()]), partsMs[part].number().value_or(0) * 1e6});
  return stack;
}

}  // namespace tb::ui
