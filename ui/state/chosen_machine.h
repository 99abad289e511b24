#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "core/machines/machine.h"
#include "core/machines/placement.h"

namespace tb::ui {

/// Creates the Machine for a placement. Throws Error.
using MachineMaker = std::function<std::unique_ptr<const Machine>(const Placement&)>;

/// A proxy for whichever machine the user has chosen. A call in progress stays on the machine that it began on.
class ChosenMachine : public Machine {
 public:
  ChosenMachine(const Machine& local, MachineMaker make) : local_(local), make_(std::move(make)) {}

  /// Switches machines, or throws Error. Call this and placement() on the GUI thread only.
  void choose(const Placement& placement);
  const Placement& placement() const { return placement_; }

  std::string python() const override;
  Capabilities knownCapabilities() const override;
  Capabilities probe(const std::stop_token& stop) const override;
  std::vector<Check> checks(const Capabilities& probed, const std::stop_token& stop) const override;
  ModelInfo inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                    const std::stop_token& stop) const override;
  RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const override;

 private:
  std::shared_ptr<const Machine> current() const;

  const Machine& local_;
  MachineMaker make_;
  Placement placement_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Machine> other_;  // null while the local one is chosen
};

}  // namespace tb::ui
