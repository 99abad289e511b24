#pragma once

#include "core/measure/findings/output_check.h"
#include "core/measure/schedule/device_scheduler.h"
#include "core/measure/schedule/run_record.h"
#include "core/model/module_tree.h"

namespace tb {

/// Compares each candidate's outputs and gradients with the baseline's. A TrialFailure propagates to the caller.
class Checker {
 public:
  Checker(RunRecord& record, std::size_t baseline) : record_(record), baseline_(baseline) {}

  void recordBaseline(Trial& trial, Words modelDtypes, ModuleTree modules);
  const ModuleTree& modules() const { return modules_; }
  /// Checks one candidate. On a mismatch it gets the status Wrong, and its trial is ended.
  void check(std::size_t index, DeviceScheduler& scheduler);

 private:
  Tolerances tolerancesFor(const Settings& settings, bool usesTf32) const;
  /// Rechecks a whole-step mismatch module by module, in case it is only compounded rounding. Returns the verdict.
  CheckResult checkModules(std::size_t index, DeviceScheduler& scheduler, const OutputCheck& whole,
                           CheckResult mismatch, const Tolerances& tolerances);

  RunRecord& record_;
  std::size_t baseline_;
  Words modelDtypes_;
  ModuleTree modules_;
  OutputCheck repeat_;
};

}  // namespace tb
