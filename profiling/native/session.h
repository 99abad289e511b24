#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tb::native {

struct Job {
  std::string model;
  bool aoti = false;  // otherwise TorchScript
  std::string samples;
  std::string device;
  int threads = 1;
  std::optional<bool> tf32;
  std::optional<int> graphWarmUps;  // empty for no CUDA graph
  bool checkInputs = false;
};

/// A model that is loaded, warmed up and, if the job says so, captured. A pass is one step on each sample.
class Session {
 public:
  /// Loads and prepares the model. Like all the methods, it throws Failure or torch's exceptions.
  static std::unique_ptr<Session> open(const Job& job);
  virtual ~Session() = default;

  /// The mean step of each pass in milliseconds, without synchronising the device between steps, as in the Python
  /// runner.
  virtual std::vector<double> time(int passes) = 0;
  /// The same by the wall clock, with the device idle at both ends of each step.
  virtual std::vector<double> timeSingly(int passes) = 0;
  /// The same as timeSingly(), with an NVTX range for each step and operator.
  virtual std::vector<double> timeWithRanges(int passes) = 0;
  /// Runs the samples in a file, through the graphs if there are any, and saves their outputs.
  virtual void saveOutputs(const std::string& samplesFile, const std::string& outputsFile) = 0;

  virtual std::int64_t replays() const = 0;
  /// The peak device memory, or empty if torch's allocator does not see all of it.
  virtual std::optional<std::int64_t> peakBytes() const = 0;
};

/// Loads the CUDA graph module with every symbol resolved. Throws Failure.
void requireGraphModule();

}  // namespace tb::native
