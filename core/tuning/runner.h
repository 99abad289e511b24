#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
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

/// What a run's processes have to share.
struct Room {
  std::optional<std::int64_t> deviceBytes = {};  // on a CPU, the host's memory
  std::optional<std::int64_t> hostBytes = {};    // beside a GPU's
  std::optional<std::int64_t> diskBytes = {};
  bool exclusive = false;  // the device takes one process at a time
  std::int64_t jobs = 1;   // how many the cores let load and compile at once
};

/// What one process takes of the room. A figure that is unknown is 0.
struct Footprint {
  std::int64_t deviceBytes = 0;  // at its peak
  std::int64_t hostBytes = 0;
  std::optional<std::int64_t> parkedDeviceBytes = {};  // empty if it cannot be parked
  std::int64_t parkedHostBytes = 0;
};

/// A first estimate, from loading the model and one eager step.
struct Sizing {
  Room room;
  Footprint footprint;
  std::int64_t weightBytes = 0;
  double loadSeconds = 0;
  double passSeconds = 0;
};

struct Preparation {
  ModelInfo model;
  double passSeconds = 0;  // a warm step on each sample
  bool runsAhead = false;  // whether the host only queues a step's work
  std::optional<double> compileSeconds;
  std::optional<std::int64_t> peakMemoryBytes;
  Footprint footprint;
  bool wasShortOfMemory = false;  // the allocator had to empty its cache and try again
  Evidence evidence;
  Value applied = {};  // see backend_findings.h
};

struct Steps {
  std::vector<double> ms;  // the mean step of each pass
  bool wereShortOfMemory = false;
};

enum class Precision { Float32, TenBit, Bfloat16 };  // float16 and TF32 have the same mantissa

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
  std::string tracer = {};                                    // "collector" or "torch.profiler"
  std::vector<double> stepsMs = {};                           // while traced
  std::vector<std::string> notices = {};                      // what the trace lacks
  std::optional<std::vector<std::string>> matmulDtypes = {};  // as the operators' inputs have them
  std::optional<double> graphShare = {};
  std::map<std::string, double> kernelUs = {};  // the total for each name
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

  // These are in order, and each of size(), prepare() and warmUp() does the work of those before it that were left out.

  /// Loads the model. The room is right only if no other trial is running.
  virtual Sizing size() = 0;
  /// Starts on prepare(), for which the caller need not wait. Other trials may be doing the same.
  virtual void prepareBesideOthers() = 0;
  /// Whether prepare() would return, or throw, at once.
  virtual bool isPrepared(std::chrono::milliseconds wait) = 0;
  /// Compiles and captures, with steps that leave the weights as they were loaded.
  virtual Preparation prepare() = 0;

  /// Keeps sketches of the outputs for the rest of the run, and reports their distance from those of a second call.
  virtual OutputCheck recordReference() = 0;
  /// How far the outputs move when each layer is rounded to that precision. Empty if that cannot be found out.
  virtual OutputCheck measureSpread(Precision precision) = 0;
  virtual OutputCheck compareWithReference(bool withoutDropout) = 0;
  /// The same, with the batch cut into the reference's parts. One process has only one way to cut it.
  virtual OutputCheck compareInReferenceParts(bool withoutDropout) { return compareWithReference(withoutDropout); }

  /// Takes whole steps until they are steady. Outputs cannot be compared after this.
  virtual Preparation warmUp() = 0;
  /// One run of `discarded` and then `passes` passes over the samples, in which the host is free to run ahead.
  virtual Steps time(int passes, int discarded) = 0;
  /// The same in milliseconds, with the device idle before and after each step.
  virtual std::vector<double> timeSingly(int passes) = 0;
  /// Gives up the device's memory, as far as it can. It then takes no call but unpark().
  virtual Footprint park() = 0;
  virtual void unpark() = 0;
  virtual Evidence evidence() = 0;
  /// What was seen during time(). It runs more steps, to measure their energy.
  virtual DeviceHealth health() = 0;
  /// With several ranks, `destination` becomes a folder that has a file for each. A native runtime gives no file and no
  /// tracer unless it was started for tracing.
  virtual TraceFacts trace(int steps, const fs::path& destination) = 0;
  /// What torch.profiler sees in a few steps, without keeping a trace. The trial is of no use for timing afterwards.
  virtual TraceFacts glance() = 0;

  // These two need an eager model, and load it if nothing has.
  virtual std::vector<Hazard> findHazards() = 0;
  virtual std::optional<double> countFlops() = 0;
};

enum class Purpose {
  Checking,  // comparing outputs, and then timing
  Timing,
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
