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
  /// Nested outputs are flattened, depth first.
  virtual Tensors run(const Tensors& inputs) = 0;
};

std::unique_ptr<Model> loadTorchScript(const std::string& file, c10::Device device);
/// `forCapture` leaves out the event that each run otherwise records and queries, which a capture forbids.
std::unique_ptr<Model> loadAotiPackage(const std::string& file, c10::Device device, bool forCapture);

/// Files that Python's torch.save and torch.load also read and write: a tuple of samples, each a tuple of tensors.
std::vector<Tensors> readSamples(const std::string& file);
void writeSamples(const std::string& file, const std::vector<Tensors>& samples);

}  // namespace tb::native
