#pragma once

#include <functional>

#include "core/machines/placement.h"

class QWidget;

namespace tb::ui {

/// Asks for a host and for Slurm's options. `onChosen` is given only a placement that passes its check.
void askForMachine(const Placement& start, QWidget* window, std::function<void(const Placement&)> onChosen);

}  // namespace tb::ui
