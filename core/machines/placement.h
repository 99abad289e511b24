#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

/// The allocation to request from Slurm. An empty field is derived from the study, or left to the cluster's default.
struct SlurmOptions {
  std::string partition = {};
  std::string account = {};
  std::string gpus = {};  // on each node: "4" or "h100:4"
  std::string time = {};  // time limit of one allocation: "90m", or Slurm's format
  std::int64_t nodes = 1;
  Words extra = {};  // options of sbatch, each one word: "--mem=64G"

  bool operator==(const SlurmOptions&) const = default;
};

/// Where models run. It comes from the user alone, never from a study or a result.
struct Placement {
  std::string host = {};  // as ssh knows it; empty for this machine
  std::string python = {};
  std::optional<SlurmOptions> slurm = {};
  Words alsoSend = {};  // absolute paths of files and folders that the model reads

  bool isLocal() const { return host.empty() && !slurm; }
  /// "gpu-box", "cluster · Slurm h100".
  std::string label() const;
  /// Validates the fields. Throws Error for an invalid value, or one that ssh or sbatch could read as an option.
  void check() const;

  static Placement fromValue(const Value& value);
  Value toValue() const;

  bool operator==(const Placement&) const = default;
};

/// Parses a time limit into seconds: "90m", "1h30m", or Slurm's "90", "1:30:00", "2-12". Empty if invalid or zero.
std::optional<double> parseSlurmTime(std::string_view text);

}  // namespace tb
