#pragma once

#include <string>
#include <vector>

#include "core/settings/schema/field_values.h"

namespace tb {

/// A key of a job file that the study made from it does not measure, or a value that had to be assumed.
struct UnmodelledKey {
  std::string key;
  std::string why;
  bool changesStep = false;  // the measured step is then only a stand-in for the job's
};

using Unmodelled = std::vector<UnmodelledKey>;

Value toValue(const Unmodelled& unmodelled);
/// A study's measure.unmodelled, without the assumed sizes that its workload has since been given.
Unmodelled unmodelledIn(const Conditions& conditions);
/// Whether measure.unmodelled has the form that toValue() gives.
bool isWellFormed(const Value& unmodelled);

/// The keys that make the study a stand-in; empty if it measures the job's step.
Words standInKeys(const Unmodelled& unmodelled);
/// Whether no winner may be named, since the study is a stand-in and the user has not accepted that.
bool withholdsWinner(const Conditions& conditions);
/// A sentence that offers to measure the job's own command. `command` may be empty.
std::string offerCommand(const std::string& command);

}  // namespace tb
