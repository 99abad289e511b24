#pragma once

#include <memory>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

namespace tb::native {

using Tensors = std::vector<at::Tensor>;

/// An exported model. It runs on the current stream.
class Model {
 public:
  virtual ~Model() = default;
  /// Runs the model, and returns its outputs flattened depth first.
  virtual Tensors run(const Tensors& inputs) = 0;
};

std::unique_ptr<Model> loadTorchScript(const std::string& file, c10::Device device);
/// Loads an AOTInductor package. `forCapture` omits each run's CUDA event query, which a graph capture forbids.
std::unique_ptr<Model> loadAotiPackage(const std::string& file, c10::Device device, bool forCapture);

/// Read and write samples in torch.save's format: a tuple of samples, each a tuple of tensors.
std::vector<Tensors> readSamples(const std::string& file);
void writeSamples(const std::string& file, const std::vector<Tensors>& samples);

}  // namespace tb::native
