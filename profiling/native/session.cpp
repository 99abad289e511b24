#include "profiling/native/session.h"

#include <chrono>
#include <cstdlib>
#include <filesystem>

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <ATen/record_function.h>
#include <c10/core/Event.h>
#include <dlfcn.h>

#include "profiling/native/cuda_graph.h"
#include "profiling/native/failure.h"
#include "profiling/native/model.h"
#include "profiling/native/tracer.h"

namespace tb::native {
namespace {

/// TorchScript profiles and optimises during its first calls.
constexpr int kWarmUpPasses = 5;

decltype(&tunebench_capture_graph) loadGraphModule() {
  const auto file = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "libtunebench_cuda_graph.so";
  void* module = ::dlopen(file.c_str(), RTLD_NOW);
  if (module == nullptr)
    throw Failure("no_native_runner", std::string("it cannot capture CUDA graphs: ") + ::dlerror());
  return reinterpret_cast<decltype(&tunebench_capture_graph)>(::dlsym(module, "tunebench_capture_graph"));
}

Tensors copiedTo(c10::Device device, const Tensors& tensors) {
  Tensors copies;
  for (const at::Tensor& tensor : tensors) copies.push_back(tensor.to(device, tensor.scalar_type(), false, true));
  return copies;
}

/// Opens an operator's range, labelled like torch's own NVTX ranges, which the collector parses.
std::unique_ptr<at::ObserverContext> enterOperator(const at::RecordFunction& function) {
  std::string sizes;
  for (const c10::IValue& input : function.inputs()) {
    sizes += sizes.empty() ? "[" : ", [";
    if (input.isTensor() && input.toTensor().defined() && !input.toTensor().is_nested()) {
      for (const std::int64_t size : input.toTensor().sizes())
        sizes += (sizes.back() == '[' ? "" : ", ") + std::to_string(size);
    }
    sizes += ']';
  }
  pushRange((function.name() + (", sizes = [" + sizes + "]")).c_str());
  return nullptr;
}

class TorchSession : public Session {
 public:
  explicit TorchSession(const Job& job) : device_(job.device) {
    at::set_num_threads(job.threads);
    if (job.tf32) {
      at::globalContext().setAllowTF32CuBLAS(*job.tf32);
      at::globalContext().setAllowTF32CuDNN(*job.tf32);
    }
    if (device_.is_cuda()) {
      at::globalContext().lazyInitDevice(c10::DeviceType::CUDA);
      at::accelerator::setDeviceIndex(device_.index());
    }
    for (const Tensors& inputs : readSamples(job.samples)) samples_.push_back({copiedTo(device_, inputs)});
    if (job.aoti && job.checkInputs) checkInputs(job);
    model_ = job.aoti ? loadAotiPackage(job.model, device_, job.graphWarmUps.has_value())
                      : loadTorchScript(job.model, device_);
    timePasses(kWarmUpPasses, [this](Sample& sample, const Tensors& inputs) { step(sample, inputs); });
    if (job.graphWarmUps) capture(*job.graphWarmUps);
    // AOTInductor allocates its weights past torch's allocator.
    if (device_.is_cuda() && !job.aoti)
      peakBytes_ = at::accelerator::getDeviceStats(device_.index()).allocated_bytes[0].peak;
  }

  std::vector<double> time(int passes) override {
    if (!device_.is_cuda()) return timeSingly(passes);
    const c10::Stream stream = at::accelerator::getCurrentStream(device_.index());
    std::vector<c10::Event> marks;
    const auto mark = [&] {
      marks.emplace_back(device_.type(), c10::EventFlag::BACKEND_DEFAULT).record(stream);  // the flag that keeps times
    };
    for (int pass = 0; pass < passes; ++pass) {
      for (Sample& sample : samples_) {
        const Tensors inputs = copiedTo(device_, sample.inputs);
        mark();
        step(sample, inputs);
        mark();
      }
    }
    synchronize();
    std::vector<double> passesMs(static_cast<std::size_t>(passes));
    for (std::size_t index = 0; 2 * index < marks.size(); ++index) {
      passesMs[index / samples_.size()] +=
          marks[2 * index].elapsedTime(marks[2 * index + 1]) / static_cast<double>(samples_.size());
    }
    return passesMs;
  }

  std::vector<double> timeSingly(int passes) override {
    return timePasses(passes, [this](Sample& sample, const Tensors& inputs) { step(sample, inputs); });
  }

  std::vector<double> timeWithRanges(int passes) override {
    const auto leaveOperator = [](const at::RecordFunction&, at::ObserverContext*) { popRange(); };
    const auto callback = at::addGlobalCallback(
        at::RecordFunctionCallback(enterOperator, leaveOperator).needsInputs(true).scopes({at::RecordScope::FUNCTION}));
    int steps = 0;
    std::vector<double> passesMs = timePasses(passes, [&](Sample& sample, const Tensors& inputs) {
      pushRange(("ProfilerStep#" + std::to_string(steps++)).c_str());
      pushRange("forward");
      step(sample, inputs);
      popRange();
      synchronize();
      popRange();
    });
    at::removeCallback(callback);
    return passesMs;
  }

  void saveOutputs(const std::string& samplesFile, const std::string& outputsFile) override {
    std::vector<Tensors> outputs;
    for (const Tensors& inputs : readSamples(samplesFile)) {
      Sample& like = samples_[outputs.size() % samples_.size()];
      // Copied at once: the next replay overwrites them.
      outputs.push_back(copiedTo(c10::kCPU, step(like, copiedTo(device_, inputs))));
    }
    writeSamples(outputsFile, outputs);
  }

  std::int64_t replays() const override { return replays_; }
  std::optional<std::int64_t> peakBytes() const override { return peakBytes_; }

 private:
  struct Sample {
    Tensors inputs;
    Tensors capturedInputs = {};
    Tensors capturedOutputs = {};
    std::unique_ptr<Graph> graph = {};
  };

  /// Runs the samples with AOTInductor's input checks on: without them, wrong shapes silently give wrong rows. The flag
  /// is read once for each loaded copy and slows every step, so this copy is discarded.
  void checkInputs(const Job& job) {
    ::setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", 1);
    const auto checked = loadAotiPackage(job.model, device_, false);
    try {
      for (const Sample& sample : samples_) checked->run(copiedTo(device_, sample.inputs));
    } catch (const std::exception& error) {
      throw Failure("bad_inputs", error.what());
    }
    synchronize();
    ::unsetenv("AOTI_RUNTIME_CHECK_INPUTS");
  }

  void capture(int warmUps) {
    const auto captureGraph = loadGraphModule();
    for (Sample& sample : samples_) {
      sample.capturedInputs = copiedTo(device_, sample.inputs);
      try {
        sample.graph.reset(captureGraph(
            [&] {
              sample.capturedOutputs.clear();
              sample.capturedOutputs = model_->run(sample.capturedInputs);
            },
            warmUps));
      } catch (const c10::OutOfMemoryError&) {
        throw;
      } catch (const std::exception& error) {
        throw Failure("capture_failed", error.what());
      }
    }
  }

  /// Runs one step. A graph replay includes copying the inputs in and the outputs out, as it would in a job.
  Tensors step(Sample& sample, const Tensors& inputs) {
    if (!sample.graph) return model_->run(inputs);
    for (std::size_t index = 0; index < inputs.size(); ++index) sample.capturedInputs[index].copy_(inputs[index]);
    sample.graph->replay();
    ++replays_;
    return copiedTo(device_, sample.capturedOutputs);
  }

  void synchronize() const {
    if (device_.is_cuda()) at::accelerator::synchronizeDevice(device_.index());
  }

  template <typename Step>
  std::vector<double> timePasses(int passes, Step takeStep) {
    using Clock = std::chrono::steady_clock;
    std::vector<double> passesMs;
    for (int pass = 0; pass < passes; ++pass) {
      std::chrono::duration<double, std::milli> total{};
      for (Sample& sample : samples_) {
        const Tensors inputs = copiedTo(device_, sample.inputs);  // models may change theirs in place
        synchronize();
        const auto start = Clock::now();
        takeStep(sample, inputs);
        synchronize();
        total += Clock::now() - start;
      }
      passesMs.push_back(total.count() / static_cast<double>(samples_.size()));
    }
    return passesMs;
  }

  const at::NoGradGuard noGradients_;
  const c10::Device device_;
  std::unique_ptr<Model> model_;
  std::vector<Sample> samples_;
  std::int64_t replays_ = 0;
  std::optional<std::int64_t> peakBytes_;
};

}  // namespace

std::unique_ptr<Session> Session::open(const Job& job) {
  return std::make_unique<TorchSession>(job);
}

void requireGraphModule() {
  loadGraphModule();
}

}  // namespace tb::native
