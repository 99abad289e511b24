#include <rapidcheck.h>

#include "core/sharding/memory.h"
#include "tests/support/checks.h"

namespace tb::sharding {

class RankMemoryTest : public QObject {
  Q_OBJECT

 private slots:
  void fsdpPadsTheFirstDimensionAndTensorParallelismSplitsLayers() {
    ModelInfo model;
    model.parameters = {{"embed.weight", {10, 8}, "float32"},
                        {"layers.0.up_proj.weight", {32, 8}, "float32"},
                        {"layers.0.down_proj.weight", {8, 32}, "bfloat16"}};
    QCOMPARE(torchMemory(model, {}, {.dp = 4}).weights, 80 * 4 + 256 * 4 + 256 * 2.0);
    const DeviceMemory split = torchMemory(model, {}, {.fsdp = 4});
    QCOMPARE(split.weights, 3 * 8 * 4 + 64 * 4 + 64 * 2.0);
    QCOMPARE(split.gradients + split.optimizer, 3 * split.weights);
    QCOMPARE(split.gathered, 2 * (256 * 4 + 256 * 2.0));
    QVERIFY(!split.activations);
    const DeviceMemory tensor = torchMemory(model, {.training = false, .batchSize = 2, .sequenceLength = 5}, {.tp = 2});
    QCOMPARE(tensor.total(), 80 * 4 + 128 * 4 + 128 * 2 + 10 * (8 + 16) * (4 + 2.0));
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
      const TorchMesh mesh{.fsdp = size(), .tp = size()};
      RC_ASSERT(torchMemory(model, {}, {}).weights == bytes);
      const double held = torchMemory(model, {}, mesh).weights;
      RC_ASSERT(held <= bytes && held * static_cast<double>(mesh.fsdp * mesh.tp) >= bytes);
    }));
  }
};

}  // namespace tb::sharding

QTEST_GUILESS_MAIN(tb::sharding::RankMemoryTest)
#include "rank_memory_test.moc"
