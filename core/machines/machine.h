#pragma once

#include <stop_token>
#include <string>

#include "core/hardware/capabilities.h"
#include "core/machines/checklist.h"
#include "core/measure/schedule/run_record.h"
#include "core/model/model_info.h"
#include "core/model/model_source.h"

namespace tb {

struct SearchRequest {
  double budgetSeconds = 600;
  bool exhaustive = false;
  std::string jobText = {};  // the job file behind the study, if any; the winner must be exportable to it
  double spentSeconds = 0;   // budget already used when the search starts
  std::string repair = {};   // if not empty, the search only repairs the study's candidate of this name

  /// Reads what toValue() wrote. Empty if the value has no budget, as for null.
  static std::optional<SearchRequest> fromValue(const Value& value);
  Value toValue() const;
};

struct RunRequest {
  std::string studyText;
  fs::path studyFolder;
  fs::path resultFolder;
  /// Set only with the user's consent. It allows code and pickles from the Hub, or a command to run where its writes
  /// cannot be held back.
  bool trusted = false;
  Objective objective = {};
  std::optional<SearchRequest> search = {};  // if set, tune; continues an unfinished search in the folder
  bool resume = false;         // reattach to the Slurm job that fills resultFolder, or else measure what is missing
  std::stop_token leave = {};  // detaches from a submitted job and leaves it running; a stop cancels it
};

/// A place to run models: this machine, an ssh host or a Slurm cluster. Calls block, are thread-safe, and throw Error
/// or Cancelled.
class Machine {
 public:
  virtual ~Machine() = default;

  /// The interpreter, for display.
  virtual std::string python() const = 0;
  /// The capabilities without probing: the cached probe if it is still valid, or else the built-in defaults.
  virtual Capabilities knownCapabilities() const = 0;
  virtual Capabilities probe(const std::stop_token& stop) const = 0;
  /// The rows of `tunebench doctor`, from what probe() found.
  virtual std::vector<Check> checks(const Capabilities& probed, const std::stop_token& /*stop*/) const {
    return checklist(python(), probed);
  }
  virtual ModelInfo inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                            const std::stop_token& stop) const = 0;
  /// Runs a comparison or search. A stop returns the partial result, if any; a detached job's has the state Running.
  virtual RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const = 0;
};

}  // namespace tb
