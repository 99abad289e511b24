#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/model/model_info.h"
#include "core/results/device_health.h"
#include "core/settings/field_values.h"

namespace tb {

// The facts that a runner reports. Whatever it could not find out is empty.

/// A message about a line of the user's code.
struct Note {
  std::string message;
  std::string file = {};
  std::optional<std::int64_t> line = {};
  std::string source = {};   // the text of that line
  std::string details = {};  // a stack, or the guard that failed
};

struct Evidence {
  std::optional<std::int64_t> graphs;
  std::vector<Note> graphBreaks;
  std::optional<Note> recompileLimit;
  std::optional<std::int64_t> cudaGraphSkips;
  std::optional<std::int64_t> cacheHits;
  std::vector<Note> warnings;
  bool diverged = false;  // training has left NaN or infinity in the weights
};

struct Preparation {
  ModelInfo model;
  double passSeconds = 0;  // a warm step on each sample
  std::optional<double> compileSeconds;
  std::optional<std::int64_t> peakMemoryBytes;
  std::optional<std::int64_t> heldBytes;  // of the device's memory, by this process at its peak
  std::optional<std::int64_t> freeBytes;
  Evidence evidence;
  Value applied = {};  // see backend_findings.h
};

struct OutputDistance {
  std::string path;
  bool sameShape = true;
  bool floating = true;
  double error = 0;  // relative L2, or for integers the share that differs
  bool finiteAlike = true;
  bool hasNan = false;
  bool gradient = false;  // of the parameter at `path`
  bool newInputs = false;
};

struct OutputCheck {
  std::vector<OutputDistance> outputs;
  std::vector<std::string> mutated;  // "input x", "buffer memory"
  bool usesRandomness = false;
  bool otherParts = false;  // its mesh cuts the batch into another number of parts than the reference's

  bool hasGradients() const {
    return std::any_of(outputs.begin(), outputs.end(), [](const OutputDistance& one) { return one.gradient; });
  }
};

struct TraceFacts {
  std::optional<std::int64_t> peakMemoryBytes;
  std::optional<std::vector<std::string>> attentionKernels;
  std::optional<std::int64_t> graphLaunches;
  std::optional<std::int64_t> kernels = {};
  std::string tracer = {};                // "collector" or "torch.profiler"
  std::vector<double> stepsMs = {};       // while traced
  std::vector<std::string> notices = {};  // what the trace lacks
  std::optional<std::vector<std::string>> matmulDtypes = {};
  std::optional<double> graphShare = {};
};

/// Something in the model that a CUDA graph may not be able to hold. The note's message is the operation.
struct Hazard {
  std::string kind;  // "host_sync", "host_copy" or "dynamic_shape"
  Note note;
};

struct TrialFailure : std::exception {
  std::string kind;  // "crash", "timeout", "out_of_memory", "exception", or another that failure_findings.cpp words
  std::string phase;
  Note note;  // for a crash, the signal or exit status; for a timeout, the limit
  Evidence evidence;
  std::optional<std::int64_t> rank;  // where it was not all of them
};

/// One candidate in a process of its own, or one for each rank, which is idle between calls and ends with this object.
/// Each call may throw TrialFailure, after which the trial is useless, or Cancelled.
class Trial {
 public:
  virtual ~Trial() = default;

  /// Loads, compiles and warms up. Comes first.
  virtual Preparation prepare() = 0;
  /// These two take the place of prepare() and all that follows it.
  virtual std::vector<Hazard> findHazards() = 0;
  virtual std::optional<double> countFlops() = 0;
  /// Keeps the outputs for the rest of the run, and reports their distance from those of a second call.
  virtual OutputCheck recordReference() = 0;
  virtual OutputCheck compareWithReference(bool withoutDropout) = 0;
  /// The same, with the batch cut into the reference's parts. One process has only one way to cut it.
  virtual OutputCheck compareInReferenceParts(bool withoutDropout) { return compareWithReference(withoutDropout); }
  /// Milliseconds a step, for each of `passes` over the samples, after `discarded` more.
  virtual std::vector<double> time(int passes, int discarded) = 0;
  virtual Evidence evidence() = 0;
  /// What was seen during time(). It runs more steps, to measure their energy.
  virtual DeviceHealth health() = 0;
  /// With several ranks, `destination` becomes a folder that has a file for each. A native runtime gives no file and no
  /// tracer unless it was started for tracing.
  virtual TraceFacts trace(int steps, const fs::path& destination) = 0;
  /// What torch.profiler sees in a few steps, without keeping a trace. The trial is of no use for timing afterwards.
  virtual TraceFacts glance() = 0;
};

enum class Purpose {
  Checking,  // comparing outputs, and then timing
  Timing,
  Float64,    // comparing outputs, with weights and inputs in float64
  Locating,   // comparing each module's output, in the order in which they finish
  Tracing,    // with our collector, wherever it has something to see
  Profiling,  // with torch.profiler
};

struct TrialSpec {
  Settings settings;
  Purpose purpose = Purpose::Timing;
  bool newInputs = false;  // whether outputs are also taken on inputs that no capture or export has seen
  std::optional<std::int64_t> batchSize = {};  // in place of the workload's
  std::optional<double> phaseSeconds = {};     // where that is less than its timeout
  fs::path log = {};                           // appended to
  std::function<void(const std::string& phase)> onPhase = {};
};

/// Starts trials of one model under one workload.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual std::unique_ptr<Trial> start(TrialSpec spec) = 0;
};

}  // namespace tb
