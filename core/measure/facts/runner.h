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
#include "core/settings/schema/field_values.h"

namespace tb {

// The Runner and Trial interfaces, and the facts that they report. A fact that could not be determined is empty.

/// A message about a line of the user's code.
struct Note {
  std::string message;
  std::string file = {};
  std::optional<std::int64_t> line = {};
  std::string source = {};   // the text of that line
  std::string details = {};  // a stack, or the guard that failed
};

struct CompileFacts {
  std::optional<std::int64_t> graphs;
  std::vector<Note> graphBreaks;
  std::optional<Note> recompileLimit;
  std::optional<std::int64_t> cudaGraphSkips;
  std::optional<std::int64_t> cacheHits;
  std::vector<Note> warnings;
  bool diverged = false;        // training has left NaN or infinity in the weights
  bool keepsCompiling = false;  // a script's timed steps still met new shapes
  Value partShares = {};        // this and modelShares are as in CandidateResult
  Value modelShares = {};
};

/// The memory, disk and cores that a run's processes share.
struct Capacity {
  std::optional<std::int64_t> deviceBytes = {};  // free device memory; on a CPU, host memory
  std::optional<std::int64_t> hostBytes = {};    // free host memory, when the device is a GPU
  std::optional<std::int64_t> diskBytes = {};
  bool exclusive = false;  // the device takes one process at a time
  std::int64_t jobs = 1;   // how many trials may load and compile in parallel
};

/// The memory that one trial uses, active and parked (see Trial::park). An unknown figure is 0.
struct Footprint {
  std::int64_t deviceBytes = 0;  // at its peak
  std::int64_t hostBytes = 0;
  std::optional<std::int64_t> parkedDeviceBytes = {};  // empty if it cannot be parked
  std::int64_t parkedHostBytes = 0;
};

/// A first estimate of a trial's memory and time, from loading the model and running one eager step.
struct Sizing {
  Capacity room;
  Footprint footprint;
  std::int64_t weightBytes = 0;
  double loadSeconds = 0;
  double passSeconds = 0;
  std::string fingerprint = {};  // this and `sources` identify the model, as in RunResult
  Value sources = {};
};

struct Preparation {
  ModelInfo model;
  double passSeconds = 0;  // time of one pass: a warm step on each input sample
  bool runsAhead = false;  // steps are asynchronous: the host only enqueues their work
  std::optional<double> compileSeconds;
  std::optional<std::int64_t> peakMemoryBytes;
  Footprint footprint;
  bool wasShortOfMemory = false;  // the allocator had to empty its cache and try again
  CompileFacts evidence;
  Applied applied = {};
};

struct Steps {
  std::vector<double> ms;  // the mean step time of each pass
  bool wereShortOfMemory = false;
  double delayShare = 0;  // share of the time that a worker thread waited for a core held by other processes
  std::vector<double> firstTokenMs = {};  // this and tokenMs: in generation, one for each pass
  std::vector<double> tokenMs = {};
};

struct OutputDistance {
  std::string path;
  bool sameShape = true;
  bool floating = true;
  double error = 0;  // relative L2 error; for integers, the share of elements that differ
  bool finiteAlike = true;
  bool hasNan = false;
  bool gradient = false;  // the row compares the gradient of the parameter at `path`
  bool newInputs = false;
  bool ofModule = false;  // `path` names a module; the row compares its output, or that output's gradient
  double gain = 0;        // for a module: the signed component of the error along the reference value
};

struct OutputCheck {
  std::vector<OutputDistance> outputs;
  std::vector<std::string> mutated;  // what the step changed in place: "input x", "buffer memory"
  bool usesRandomness = false;
  bool otherParts = false;  // the mesh splits the batch into a different number of shards than the baseline's
  bool usesTf32 = false;
  std::vector<std::string> unreachable = {};  // outputs that hold tensors which could not be compared
  std::string obstacle = {};                  // why `outputs` is empty
  bool otherBatches = false;                  // a script's loaders gave other samples, or another order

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
  std::vector<double> stepsMs = {};                           // step times under the tracer
  std::vector<std::string> notices = {};                      // what the trace lacks
  std::optional<std::vector<std::string>> matmulDtypes = {};  // from the operators' input dtypes
  std::optional<double> graphShare = {};
  std::map<std::string, double> kernelUs = {};  // total microseconds by kernel name
};

/// An operation in the model that may break CUDA graph capture. The note's message names it.
struct Hazard {
  std::string kind;  // "host_sync", "host_copy" or "dynamic_shape"
  Note note;
};

struct TrialFailure : std::exception {
  std::string kind;  // "crash", "timeout", "out_of_memory", "exception"…; failure_findings.cpp lists them
  std::string phase;
  Note note;  // for a crash, the signal or exit status; for a timeout, the limit
  CompileFacts evidence;
  std::optional<std::int64_t> rank;  // the rank that failed; empty if all did
  Value held = {};                   // if memory ran out, the bytes that each category had
};

/// One candidate running in its own process (one per rank), which is idle between calls and ends with this object.
/// Any call may throw Cancelled, or TrialFailure, after which the trial is unusable.
class Trial {
 public:
  virtual ~Trial() = default;

  // Calls are listed in order. size(), prepare() and warmUp() each run any of those three that were skipped before.

  /// Loads the model and estimates its needs. The reported Capacity is accurate only if no other trial is running.
  virtual Sizing size() = 0;
  /// Starts prepare() asynchronously, so that several trials can compile in parallel.
  virtual void prepareBesideOthers() = 0;
  /// Waits up to `wait` for that to end. True if prepare() would return or throw without blocking.
  virtual bool isPrepared(std::chrono::milliseconds wait) = 0;
  /// Compiles and captures graphs, using steps that leave the weights unchanged.
  virtual Preparation prepare() = 0;

  /// Stores sketches of the outputs as the run's reference, and reports how far a second call differs from them.
  virtual OutputCheck recordReference() = 0;
  virtual OutputCheck compareWithReference(bool withoutDropout) = 0;
  /// As compareWithReference(), with the batch sharded as the reference's was. With one rank there is no difference.
  virtual OutputCheck compareInReferenceParts(bool withoutDropout) { return compareWithReference(withoutDropout); }
  /// Compares each module with a second copy of the model under the baseline's settings. Outputs and gradients are
  /// made equal after each comparison, so errors do not compound. The rows are in execution order.
  virtual OutputCheck compareModules(const Settings& baseline, bool withoutDropout) = 0;

  /// Runs full steps until their times are steady. Outputs cannot be compared after this.
  virtual Preparation warmUp() = 0;
  /// Times back-to-back passes over the input samples, with the host free to run ahead of the device.
  virtual Steps time(int passes) = 0;
  /// Times steps in milliseconds, synchronizing the device before and after each.
  virtual std::vector<double> timeSingly(int passes) = 0;
  /// Frees as much device memory as it can, for other trials to use. The only valid call afterwards is unpark().
  virtual Footprint park() = 0;
  virtual void unpark() = 0;
  virtual CompileFacts evidence() = 0;
  /// The device's state during time(), such as throttling. Runs extra steps to measure their energy.
  virtual DeviceHealth health() = 0;
  /// Traces `steps` steps into `destination`, which with several ranks is a folder with a file for each. A native
  /// runtime writes no file and names no tracer unless it was started for tracing.
  virtual TraceFacts trace(int steps, const fs::path& destination) = 0;
  /// Runs a few steps under torch.profiler, without saving a trace. The trial must not be timed afterwards.
  virtual TraceFacts profileBriefly() = 0;

  // These two need an eager model, and load it if nothing has.
  virtual std::vector<Hazard> findHazards() = 0;
  virtual std::optional<double> countFlops() = 0;
};

enum class Purpose {
  Checking,  // comparing outputs, and then timing
  Timing,
  Tracing,    // with our collector, where it has anything to record
  Profiling,  // with torch.profiler
};

struct TrialSpec {
  Settings settings;
  Purpose purpose = Purpose::Timing;
  bool newInputs = false;                      // also compare outputs on inputs that no capture or export has seen
  std::optional<std::int64_t> batchSize = {};  // overrides the workload's
  std::optional<std::chrono::steady_clock::time_point> deadline = {};  // for finishing warm-up
  fs::path log = {};                                                   // appended to
  std::function<void(const std::string& phase)> onPhase = {};
};

/// Starts trials of one model under one workload.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual std::unique_ptr<Trial> start(TrialSpec spec) = 0;
};

}  // namespace tb
