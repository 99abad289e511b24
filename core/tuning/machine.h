#pragma once

#include <stop_token>
#include <string>

#include "core/model/model_info.h"
#include "core/model/model_source.h"
#include "core/settings/capabilities.h"
#include "core/tuning/checklist.h"
#include "core/tuning/run_record.h"

namespace tb {

struct SearchRequest {
  double budgetSeconds = 600;
  bool exhaustive = false;
  std::string jobText = {};  // of the file that the study was made from, if any: the winner must fit into it

  /// Empty for null.
  static std::optional<SearchRequest> fromValue(const Value& value);
  Value toValue() const;
};

struct RunRequest {
  std::string studyText;
  fs::path studyFolder;
  fs::path resultFolder;
  bool trusted = false;  // may run code and pickles from the Hub; only ever set on the user's word
  Objective objective = {};
  std::optional<SearchRequest> search = {};  // takes up an unfinished one in the result folder
  bool resume = false;  // follows the job that is making the result in that folder, or else measures what it lacks
  std::stop_token leave = {};  // once requested, a submitted job goes on alone; stopping would cancel it
};

/// Somewhere that models can run. The calls block, may be made from several threads at once, and throw Error or
/// Cancelled.
class Machine {
 public:
  virtual ~Machine() = default;

  /// The interpreter, for display.
  virtual std::string python() const = 0;
  /// Quick: the last probe if it still holds, or else the built-in list.
  virtual Capabilities knownCapabilities() const = 0;
  virtual Capabilities probe(const std::stop_token& stop) const = 0;
  /// What works here, given what probe() found.
  virtual std::vector<Check> checks(const Capabilities& probed, const std::stop_token& /*stop*/) const {
    return checklist(python(), probed);
  }
  virtual ModelInfo inspect(const ModelSource& model, const Conditions& conditions, bool trusted,
                            const std::stop_token& stop) const = 0;
  /// Once a result exists, being stopped returns it rather than throwing. One that was left is still running.
  virtual RunResult run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const = 0;
};

}  // namespace tb
