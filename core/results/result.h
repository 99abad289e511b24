#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/document/value.h"
#include "core/findings/finding.h"
#include "core/model/command.h"
#include "core/results/device_health.h"
#include "core/results/environment.h"
#include "core/results/objective.h"
#include "core/results/search_record.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// The schedule of a candidate that a search timed only briefly, to screen it.
inline constexpr const char* kScreening = "screening";

enum class Status { Pending, Ok, Invalid, Unavailable, Wrong, Error, Crash, Timeout, Cancelled };
enum class Verdict { Baseline, Faster, Slower, Tie };

struct Interval {
  double low = 0;
  double high = 0;
};

struct Ratio {
  double ratio = 1;
  Interval interval;
};

/// Which kernels ran, according to a trace. What the trace cannot show is empty.
struct TracedKernels {
  std::optional<Words> attention = {};     // "flash", "efficient", "cudnn", "math"
  std::optional<Words> matmulDtypes = {};  // may include "tf32"
  std::optional<std::int64_t> graphLaunches = {};
  std::optional<double> graphShare = {};  // the share of kernels that CUDA graphs launched
  Value matmulShares = {};                // shares of matmul time by dtype; "unknown" if a kernel's name has none
};

/// In generation, the time to the first token or for each later one.
struct TokenTime {
  std::vector<double> samplesMs;  // the median of each round
  std::vector<double> baselineSamplesMs;
  std::optional<double> ms;  // their median, rescaled to be comparable with the baseline's
  std::optional<Interval> interval;
};

/// One candidate's outcome and measurements. Whatever was not measured is empty.
struct CandidateResult {
  std::string name;
  Settings settings;
  Status status = Status::Pending;
  Findings findings;

  std::vector<double> samplesMs;          // the median step time of each round
  std::vector<double> baselineSamplesMs;  // the baseline's in the same rounds
  std::vector<double> meanSamplesMs;      // this and the next: the mean step time of each round
  std::vector<double> baselineMeanSamplesMs;
  std::optional<std::int64_t> stepsSeen;  // the number of steps timed in one process
  std::string schedule;                   // "interleaved", "groups", "pairs", "blocks" or kScreening

  std::optional<Verdict> verdict;
  std::optional<double> medianMs;  // this and meanMs are rescaled to be comparable with the baseline's
  std::optional<double> meanMs;
  std::optional<double> speedup;
  std::optional<Interval> speedupInterval;
  bool tiesWinner = false;
  std::optional<std::int64_t> stepsToRepay;
  std::optional<Ratio> confirmation;  // the speed-up when timed again in fresh processes
  bool onParetoFront = false;

  Value partShares;   // for a command: the share of a step in data, forward, backward, optimizer and other
  Value modelShares;  // likewise, in each model's calls
  TokenTime firstToken;
  TokenTime token;

  std::optional<double> p95Ms;            // the 95th percentile of single steps
  std::optional<double> latencyMs;        // a step that starts and ends with the GPU idle
  std::optional<double> throughput;       // samples a second
  std::optional<double> tokensPerSecond;  // in generation, only the new ones
  std::optional<double> flopUtilisation;  // a share of the device's peak

  std::optional<double> compileSeconds;
  std::optional<bool> compileCacheHit;
  std::optional<std::int64_t> graphs;
  std::optional<std::int64_t> peakMemoryBytes;
  std::optional<std::int64_t> heldMemoryBytes;     // GPU memory, including the allocator's cache and the context
  std::optional<std::int64_t> plannedMemoryBytes;  // the sharding planner's estimate for one rank
  std::optional<double> outputError;               // the worst output's; empty if the check could not tell
  std::optional<double> outputTolerance;
  std::optional<double> gradientError;
  std::optional<double> gradientTolerance;
  std::string divergesAt;  // the first module whose output differs, for a wrong candidate, if known
  TracedKernels ran;
  Applied applied;
  DeviceHealth health;

  std::string tracer;                   // "collector" or "torch.profiler"
  std::optional<double> traceOverhead;  // how much longer a traced step took, as a share of the median

  std::string trace;  // this and `log` are relative to the result folder
  std::string log;

  bool has(std::string_view findingCode) const;
  bool fellBack() const;
  bool wasOnlyScreened() const { return schedule == kScreening; }
  void clearRounds();
  /// The step time that a long job would see: the mean, or the median for a result stored without one.
  std::optional<double> stepMs() const { return meanMs ? meanMs : medianMs; }
  /// partShares in milliseconds; null unless the candidate is a command that was timed.
  Value partsMs() const;
  /// samplesMs, rescaled so that their median is medianMs.
  std::vector<double> comparableSamplesMs() const;
  /// Whether something else slowed the machine while it was timed.
  bool wasDisturbed() const { return has(kDisturbedCode); }
  /// The finding that explains the status, or else the first fallback; null if there is neither.
  const Finding* mainFinding() const;
};

/// Everything that one run measured: the content of result.json.
struct RunResult {
  enum class State { Running, Complete, Stopped };

  State state = State::Running;
  std::string startedAt;    // ISO 8601, UTC
  std::string model;        // ModelSource::absoluteName()
  std::string modelDigest;  // see digestOf()
  std::string fingerprint;  // a hash of the code, weights and inputs, as the runner loaded them
  Value sources;            // the SHA-256 of each of the user's modules that the model imported, by path
  std::string madeIn;       // the result folder's path at the time of the run
  Objective objective;
  Conditions conditions;
  Value inputs;        // as the baseline's runner found them: batch_size, sequence_length, sample_count
  Value script;        // for a command, as the baseline's runner found it: ModelInfo::script
  Record environment;  // under the keys in tb::env
  std::string baseline;
  std::optional<std::string> winner;
  std::string openQuestion;  // why the baseline's win is inconclusive; empty if it is not
  std::vector<CandidateResult> candidates;
  std::optional<Ratio> noiseFloor;  // the speed-up measured between two copies of the baseline
  std::optional<double> flopsPerStep;
  std::optional<SearchRecord> search;

  const CandidateResult* find(std::string_view name) const;
  bool isCommand() const { return startsWithCd(model); }
  /// Whether the run went to its end with a baseline to compare against.
  bool succeeded() const;
  /// A one-line summary: "distilgpt2 · training · batch 4 × 128 · H100".
  std::string describe() const;
};

/// The names used in result.json, where a candidate that is still pending counts as cancelled.
std::string_view nameOf(Status status);
std::string_view nameOf(Verdict verdict);
std::string_view nameOf(Finding::Weight weight);

}  // namespace tb
