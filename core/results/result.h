#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/document/value.h"
#include "core/results/device_health.h"
#include "core/results/objective.h"
#include "core/results/search_record.h"
#include "core/settings/field_values.h"

namespace tb {

struct Finding {
  /// A fallback means that the candidate ran, but not as its settings say, so it cannot win.
  enum class Weight { Note, Fallback, Failure };

  Weight weight = Weight::Note;
  std::string code;
  std::string message;
  std::string fix = {};
  std::string file = {};
  std::optional<std::int64_t> line = {};
  std::string details = {};      // the raw message or stack
  Words excerpt = {};            // of the file, as it was then
  std::int64_t excerptLine = 0;  // its first
  Value remedy = {};             // the settings that mend it, by dotted key; null where none is known to

  /// "model.py:88", or empty.
  std::string place() const;
  std::string messageWithPlace() const { return file.empty() ? message : place() + ": " + message; }
};

using Findings = std::vector<Finding>;

inline constexpr std::string_view kDisturbedCode = "disturbed";
inline constexpr std::string_view kLostLeadCode = "lead_not_confirmed";
/// The schedule of a candidate that a search only took a quick look at.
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

/// What a trace shows to have run. Whatever it cannot show is empty.
struct Ran {
  std::optional<Words> attention = {};     // "flash", "efficient", "cudnn", "math"
  std::optional<Words> matmulDtypes = {};  // with "tf32"
  std::optional<std::int64_t> graphLaunches = {};
  std::optional<double> graphShare = {};  // of the kernels
  Value matmulShares = {};                // of those kernels' time, by dtype; "unknown" where a name does not tell
};

/// Whatever was not measured is empty.
struct CandidateResult {
  std::string name;
  Settings settings;
  Status status = Status::Pending;
  Findings findings;

  std::vector<double> samplesMs;          // the median step of each round
  std::vector<double> baselineSamplesMs;  // the baseline's in the same rounds
  std::string schedule;                   // "interleaved", "groups", "pairs", "blocks" or kScreening

  std::optional<Verdict> verdict;
  std::optional<double> medianMs;
  std::optional<double> speedup;
  std::optional<Interval> speedupInterval;
  bool tiesWinner = false;
  std::optional<std::int64_t> stepsToRepay;
  std::optional<Ratio> confirmation;  // the speed-up in new processes
  bool onParetoFront = false;

  std::optional<double> p95Ms;       // of single steps
  std::optional<double> latencyMs;   // of a step that starts and ends with the GPU idle
  std::optional<double> throughput;  // samples a second
  std::optional<double> tokensPerSecond;
  std::optional<double> flopUtilisation;  // a share of the device's peak

  std::optional<double> compileSeconds;
  std::optional<bool> compileCacheHit;
  std::optional<std::int64_t> graphs;
  std::optional<std::int64_t> peakMemoryBytes;
  std::optional<std::int64_t> heldMemoryBytes;     // of the GPU, with the allocator's cache and the context
  std::optional<std::int64_t> plannedMemoryBytes;  // the sharding planner's estimate for one rank
  std::optional<double> outputError;               // the worst output's; empty if the check could not tell
  std::optional<double> outputTolerance;
  std::optional<double> gradientError;
  std::optional<double> gradientTolerance;
  std::string divergesAt;  // the first module that differs, if it is wrong and that is known
  Ran ran;
  Value applied;  // see backend_findings.h
  DeviceHealth health;

  std::string tracer;                   // "collector" or "torch.profiler"
  std::optional<double> traceOverhead;  // how much longer a traced step took, as a share of the median

  std::string trace;  // these two are relative to the result folder
  std::string log;

  bool has(std::string_view findingCode) const;
  bool fellBack() const;
  bool wasOnlyScreened() const { return schedule == kScreening; }
  /// Whether something else slowed the GPU while it was timed.
  bool wasDisturbed() const { return has(kDisturbedCode); }
  /// The finding that explains the status, or else the first fallback; null if there is neither.
  const Finding* mainFinding() const;
};

struct RunResult {
  enum class State { Running, Complete, Stopped };

  State state = State::Running;
  std::string startedAt;  // ISO 8601, UTC
  std::string model;
  std::string modelDigest;  // see digestOf()
  Objective objective;
  Conditions conditions;
  Value inputs;       // as the baseline's runner found them: batch_size, sequence_length, sample_count
  Value environment;  // device, device_name, threads and versions
  std::string baseline;
  std::optional<std::string> winner;
  std::vector<CandidateResult> candidates;
  std::optional<Ratio> noiseFloor;  // the speed-up of a twin of the baseline
  std::optional<double> flopsPerStep;
  std::optional<SearchRecord> search;

  const CandidateResult* find(std::string_view name) const;
  /// Whether the run went to its end with a baseline to compare against.
  bool succeeded() const;
  /// "distilgpt2 · training · batch 4 × 128 · H100".
  std::string describe() const;
};

/// As in result.json, where a candidate that is still pending counts as cancelled.
std::string_view nameOf(Status status);
std::string_view nameOf(Verdict verdict);
std::string_view nameOf(Finding::Weight weight);

}  // namespace tb
