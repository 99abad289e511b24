#include "ui/state/chosen_machine.h"

namespace tb::ui {

void ChosenMachine::choose(const Placement& placement) {
  std::shared_ptr<const Machine> other = placement == Placement() || !make_ ? nullptr : make_(placement);
  placement_ = other ? placement : Placement();
  const std::scoped_lock lock(mutex_);
  other_ = std::move(other);
}

std::shared_ptr<const Machine> ChosenMachine::current() const {
  const std::scoped_lock lock(mutex_);
  return other_ ? other_ : std::shared_ptr<const Machine>(&local_, [](const Machine*) {});
}

std::string ChosenMachine::python() const {
  return current()->python();
}

Capabilities ChosenMachine::knownCapabilities() const {
  return current()->knownCapabilities();
}

Capabilities ChosenMachine::probe(const std::stop_token& stop) const {
  return current()->probe(stop);
}

std::vector<Check> ChosenMachine::checks(const Capabilities& probed, const std::stop_token& stop) const {
  return current()->checks(probed, stop);
}

ModelInfo ChosenMachine::inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                                 const std::stop_token& stop) const {
  return current()->inspect(model, conditions, trusted, stop);
}

RunResult ChosenMachine::run(const RunRequest& request, const RunObserver& observer,
                             const std::stop_token& stop) const {
  return current()->run(request, observer, stop);
}

}  // namespace tb::ui
