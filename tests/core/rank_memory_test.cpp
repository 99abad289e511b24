#include <rapidcheck.h>

#include "core/sharding/estimate.h"
#include "tests/support/checks.h"

namespace tb::sharding {

/// The fullest rank's memory on a mesh of dp, fsdp and tp.
DeviceMemory torchMemory(const ModelInfo& info, const Step& step, const Sizes& dims) {
  const Words names{"dp", "fsdp", "tp"};
  const Model model = Model::of(info, Framework::PyTorch);
  const auto axes = torchAxes(model.weights, names);
  return Estimator(model, names, axes, {}, step).estimate(dims, {1, 1, 1}).memory;
}

class RankMemoryTest : public QObject {
  Q_OBJECT

 private slots:
  void fsdpPadsTheFirstDimensionAndTensorParallelismSplitsLayers() {
    ModelInfo model;
    model.parameters = {{"embed.weight", {10, 8}, "float32"},
                        {"layers.0.up_proj.weight", {32, 8}, "float32"},
                        {"layers.0.down_proj.weight", {8, 32}, "bfloat16"}};
    QCOMPARE(torchMemory(model, {}, {4, 1, 1}).weights, 80 * 4 + 256 * 4 + 256 * 2.0);
    const DeviceMemory split = torchMemory(model, {}, {1, 4, 1});
    QCOMPARE(split.weights, 3 * 8 * 4 + 64 * 4 + 64 * 2.0);
    QCOMPARE(split.gradients + split.optimizer, 3 * split.weights);
    QCOMPARE(split.gathered, 2 * (256 * 4 + 256 * 2.0));
    QVERIFY(!split.activations);
    const DeviceMemory tensor = torchMemory(model, {.training = false, .batchSize = 2, .sequenceLength = 5}, {1, 1, 2});
    QCOMPARE(tensor.total(), 80 * 4 + 128 * 4 + 128 * 2 + 10 * (8 + 16) * (4 + 2.0));
  }

  void everyOptimizerOfAWorkloadIsKnown() {
    for (const std::string& name : findField(studyFields(), keys::workload::optimizer)->choices)
      QVERIFY2(contains(optimizerNames(), name), name.c_str());
  }

  void theRanksTogetherHoldEveryWeight() {
    QVERIFY(rc::check([] {
      const auto size = [] { return *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(1, 40)); };
      ModelInfo model;
      double bytes = 0;
      for (std::int64_t layer = size(); layer > 0; --layer) {
        model.parameters.push_back({"layers." + std::to_string(layer) + ".weight", {size() % 3 + 1, 7}, "float32"});
        bytes += 4 * productOf(model.parameters.back().shape);
      }
      const Sizes mesh{1, size(), size()};
      RC_ASSERT(torchMemory(model, {}, {1, 1, 1}).weights == bytes);
      const double held = torchMemory(model, {}, mesh).weights;
      RC_ASSERT(held <= bytes && held * productOf(mesh) >= bytes);
    }));
  }
};

}  // namespace tb::sharding

QTEST_GUILESS_MAIN(tb::sharding::RankMemoryTest)
#include "rank_memory_test.moc"
