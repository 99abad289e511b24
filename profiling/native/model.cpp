#include "profiling/native/model.h"

#include <fstream>

#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include "profiling/native/failure.h"

namespace tb::native {
namespace {

void flatten(const c10::IValue& value, Tensors& tensors) {
  if (value.isTensor()) {
    tensors.push_back(value.toTensor());
  } else if (value.isTuple()) {
    for (const c10::IValue& item : value.toTupleRef().elements()) flatten(item, tensors);
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) flatten(item, tensors);
  } else if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) flatten(entry.value(), tensors);
  }
}

class TorchScript : public Model {
 public:
  TorchScript(const std::string& file, c10::Device device) : module_(torch::jit::load(file, device)) { module_.eval(); }

  Tensors run(const Tensors& inputs) override {
    Tensors outputs;
    flatten(module_.forward({inputs.begin(), inputs.end()}), outputs);
    return outputs;
  }

 private:
  torch::jit::Module module_;
};

class AotiPackage : public Model {
 public:
  AotiPackage(const std::string& file, c10::Device device, bool forCapture)
      : loader_(file, "model", forCapture, 1, device.index()) {}

  Tensors run(const Tensors& inputs) override { return loader_.run(inputs); }

 private:
  torch::inductor::AOTIModelPackageLoader loader_;
};

}  // namespace

std::unique_ptr<Model> loadTorchScript(const std::string& file, c10::Device device) {
  return std::make_unique<TorchScript>(file, device);
}

std::unique_ptr<Model> loadAotiPackage(const std::string& file, c10::Device device, bool forCapture) {
  return std::make_unique<AotiPackage>(file, device, forCapture);
}

std::vector<Tensors> readSamples(const std::string& file) {
  std::ifstream in(file, std::ios::binary);
  const c10::IValue loaded = torch::jit::pickle_load(std::vector<char>(std::istreambuf_iterator<char>(in), {}));
  std::vector<Tensors> samples;
  for (const c10::IValue& sample : loaded.toTupleRef().elements()) flatten(sample, samples.emplace_back());
  return samples;
}

void writeSamples(const std::string& file, const std::vector<Tensors>& samples) {
  std::vector<c10::IValue> tuples;
  tuples.reserve(samples.size());
  for (const Tensors& sample : samples) {
    tuples.emplace_back(c10::ivalue::Tuple::create(std::vector<c10::IValue>(sample.begin(), sample.end())));
  }
  const std::vector<char> bytes = torch::jit::pickle_save(c10::ivalue::Tuple::create(std::move(tuples)));
  std::ofstream out(file, std::ios::binary);
  if (!out.write(bytes.data(), std::ssize(bytes)).flush()) throw Failure("exception", file + " cannot be written");
}

}  // namespace tb::native
