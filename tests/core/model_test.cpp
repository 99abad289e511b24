#include <rapidcheck.h>

#include "core/model/download.h"
#include "core/model/safetensors.h"
#include "core/settings/rules/model_rules.h"
#include "core/settings/sections/input_specs.h"
#include "core/settings/study/study_edits.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

std::string safetensors(const std::string& header, std::size_t dataBytes) {
  std::string bytes;
  for (unsigned shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(header.size() >> shift & 0xFFU);
  return bytes + header + std::string(dataBytes, '\0');
}

const std::string kTwoLayers = safetensors(R"({"__metadata__": {"format": "pt"},
  "layers.10.weight": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [4, 16]},
  "layers.2.scale": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]}})",
                                           16);

Words codesOf(const Study& study) {
  Words codes;
  for (const Diagnostic& diagnostic : study.diagnostics) codes.push_back(diagnostic.code);
  return codes;
}

}  // namespace

class ModelTest : public QObject {
  Q_OBJECT

 private slots:
  void resolvesEachFormAndNamesItAgain() {
    using enum ModelSource::Kind;
    const Scratch scratch;
    makeFolder(scratch.path() / "nets");
    scratch.write("nets/small.py", "");
    scratch.write("nets/model.safetensors", kTwoLayers);
    for (const auto& [given, kind] : {std::pair{"timm:resnet18.a1_in1k", Library},
                                      {"torchvision:resnet18", Library},
                                      {"timm/resnet18.a1_in1k", HubId},
                                      {"torchvision.models:resnet18", PythonModule},
                                      {"nets.large:build", PythonModule},
                                      {"nets.small:make", PythonFile},
                                      {"nets/model.safetensors", Weights},
                                      {"nets", Weights}}) {
      const ModelSource source = ModelSource::resolve(given, scratch.path());
      QVERIFY2(source.kind == kind, given);
      QVERIFY2(ModelSource::resolve(source.absoluteName(), "/") == source, given);
      QVERIFY2(ModelSource::resolve(source.nameFrom(scratch.path()), scratch.path()) == source, given);
    }
    CHECK_TEXT(errorCode([&] { ModelSource::resolve("a b:c", scratch.path()); }), "model_not_found");
  }

  void keepsTheNamesOfLinkedFiles() {
    const Scratch scratch;
    makeFolder(scratch.path() / "snapshot");
    fs::create_symlink(scratch.write("blob", kTwoLayers), scratch.path() / "snapshot/model.safetensors");
    QCOMPARE(
        describeWeights(ModelSource::resolve("snapshot/model.safetensors", scratch.path()).location).parameterCount, 7);
    const Study study = readStudy("{model: a/b, workload: {weights: snapshot/model.safetensors}}", scratch.path(),
                                  Capabilities::builtIn());
    QVERIFY(isSafetensors(study.conditions[keys::workload::weights].text()));
  }

  void readsIndexesAndDtypesAsTheyArePublished() {
    const Scratch scratch;
    scratch.write("a.safetensors", safetensors(R"({"fc.qweight": {"dtype": "I32", "shape": [2], "data_offsets": [0, 8]},
      "fc.scales": {"dtype": "F8_E4M3FNUZ", "shape": [1], "data_offsets": [8, 9]}})",
                                               9));
    scratch.write("model.safetensors.index.fp16.json",
                  R"({"weight_map": {"fc.qweight": "a.safetensors", "tied.weight": "a.safetensors"}})");
    const ModelInfo info =
        describeWeights(ModelSource::resolve("model.safetensors.index.fp16.json", scratch.path()).location);
    CHECK_TEXT(info.countText("3") + ", " + join(info.dtypes(), " "), "3 stored values, float8_e4m3fnuz int32");
  }

  void describesWeightsFromTheirHeaders() {
    const Scratch scratch;
    scratch.write("a.safetensors", kTwoLayers);
    scratch.write("b.safetensors",
                  safetensors(R"({"bias": {"dtype": "I8", "shape": [5], "data_offsets": [0, 5]}})", 5));
    const auto index = [&](const std::string& more) {
      return scratch.write("model.safetensors.index.json",
                           R"({"weight_map": {"layers.2.scale": "a.safetensors", )" + more + "}}");
    };
    const ModelInfo info = describeWeights(index(R"("bias": "b.safetensors")"));
    QCOMPARE(info.parameterCount, 12);
    QCOMPARE(info.parameterBytes, 21);
    QCOMPARE(info.dtypes(), (Words{"bfloat16", "float32", "int8"}));
    QCOMPARE(info.parameters[1].shape, (std::vector<std::int64_t>{2, 3}));
    Words tree;
    for (const ModuleInfo& module : info.modules)
      tree.push_back(module.name + ":" + std::to_string(module.parameterCount));
    CHECK_TEXT(join(tree, " "), ":12 bias:5 layers:7 2:1 10:6");
    for (const char* more : {R"("bias": "absent.safetensors")", R"("bias": 3)"})
      CHECK_TEXT(errorCode([&] { readSafetensors(index(more)); }), "bad_weights");
  }

  void refusesAFileThatIsCutAnywhere() {
    const Scratch scratch;
    for (std::size_t length = 0; length < kTwoLayers.size(); ++length) {
      std::string message;
      try {
        readSafetensors(scratch.write("cut.safetensors", kTwoLayers.substr(0, length)));
      } catch (const Error& error) {
        message = error.what();
      }
      QVERIFY2(contains(message, "cut short"), std::to_string(length).c_str());
    }
  }

  void refusesAHeaderThatDoesNotAddUp() {
    const Scratch scratch;
    for (const std::string entry :
         {R"("dtype": "F32", "shape": [3], "data_offsets": [0, 8])",
          R"("dtype": "F32", "shape": [-2], "data_offsets": [0, 8])",
          R"("dtype": "U8", "shape": [4294967296, 4294967296], "data_offsets": [0, 8])",
          R"("dtype": "F32", "shape": [1], "data_offsets": [4, 8])",
          R"("dtype": "F32", "shape": [1], "data_offsets": [0, 4])", R"("dtype": "F32", "shape": [2])"}) {
      const fs::path file = scratch.write("w.safetensors", safetensors("{\"w\": {" + entry + "}}", 8));
      CHECK_TEXT(errorCode([&] { readSafetensors(file); }), "bad_weights");
    }
    QVERIFY(rc::check([&] {
      std::string bytes = kTwoLayers;
      bytes[*rc::gen::inRange<std::size_t>(0, bytes.size())] = *rc::gen::arbitrary<char>();
      std::int64_t size = 16;
      const std::string code =
          errorCode([&] { size = describeWeights(scratch.write("w.safetensors", bytes)).parameterBytes; });
      RC_ASSERT(size == 16);
      RC_ASSERT(code.empty() || code == "bad_weights");
    }));
  }

  void aCloneWithoutItsWeightsCanBeInspectedButNotRun() {
    const Scratch scratch;
    scratch.write("config.json", "{}");
    scratch.write("model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    const ModelSource model = ModelSource::resolve(".", scratch.path());
    Conditions conditions;
    CHECK_TEXT(errorCode([&] { checkWeightFiles(model, conditions, false); }), "");
    CHECK_TEXT(errorCode([&] { checkWeightFiles(model, conditions, true); }), "bad_weights");
    conditions.set(keys::workload::random_weights, true);
    CHECK_TEXT(errorCode([&] { checkWeightFiles(model, conditions, true); }), "");
  }

  void checksTheWorkloadAgainstTheModel() {
    const Scratch scratch;
    for (const char* name : {"net.py", "net.pt2", "w.safetensors"}) scratch.write(name, "");
    const std::vector<std::array<std::string, 3>> cases{
        {"a/b", "layers: 2, random_weights: yes, model_task: causal-lm", ""},
        {"a/b", "weights: w.safetensors, random_weights: true", "conflicting_weights"},
        {"a/b", "weights: absent.safetensors", "file_not_found"},
        {"a/b", "weights: [w.safetensors]", "wrong_type"},
        {"a/b", "loss: 'net.py:own'", "loss_ignored"},
        {"a/b", "task: training, loss: w.safetensors", "wrong_type"},
        {"a/b", "inputs: [[{name: x, dtype: bf16}], [{name: x, shape: [2], low: -1, high: 0.5}]]", ""},
        {"a/b", "inputs: [{shape: [2], odd: 1}]", "inputs_ignored"},
        {"a/b", "inputs: [{name: x, low: 2, high: 2}]", "wrong_type"},
        {"a/b", "inputs: [{name: x, high: 1}, {name: x, high: 2}]", "wrong_type"},
        {"a/b", "inputs: [{name: x, high: 1}, {shape: [1]}]", "wrong_type"},
        {"net.pt2", "inputs: [{shape: [2], high: 5}]", ""},
        {"net.pt2", "inputs: [{dtype: int64}]", "wrong_type"},
        {"net.pt2", "layers: 2", "not_for_this_model"},
        {"net.py", "random_weights: true", "not_for_this_model"},
        {"timm:resnet18", "layers: 2", "not_for_this_model"},
        {"w.safetensors", "", "only_weights"}};
    for (const auto& [model, workload, code] : cases) {
      const std::string text = "{model: '" + model + "', workload: {" + workload + "}}";  // NOLINT(performance-*)
      QVERIFY2(join(codesOf(readStudy(text, scratch.path(), Capabilities::builtIn())), " ") == code, text.c_str());
    }
  }

  void savingElsewhereKeepsThePaths() {
    const Scratch scratch;
    makeFolder(scratch.path() / "inner");
    for (const char* name : {"inner/own.py", "inner/w.pt"}) scratch.write(name, "");
    const std::string text =
        "model: a/b\nworkload: {task: training, loss: 'own.py:mine', weights: w.pt}\nbaseline: eager\n";
    const Study study = readStudy(text, scratch.path() / "inner", Capabilities::builtIn());
    QVERIFY(prepareForSaving(study, scratch.path() / "inner").empty());
    CHECK_TEXT(study.toValue()["workload"]["weights"].text(), "w.pt");
    for (const fs::path& folder : {scratch.path(), scratch.path() / "other"}) {
      const Study saved = readStudy(applyEdits(text, prepareForSaving(study, folder)), folder, Capabilities::builtIn());
      QVERIFY(saved.conditions == study.conditions);
      QCOMPARE(saved.root["workload"]["loss"].text() == "inner/own.py:mine", folder == scratch.path());
    }
  }

  void readsShapesAndProgressAsPeopleAndRunnersWriteThem() {
    for (const char* text : {"8 × 128", "8x128", "[8, 128]", " 8 128"}) QCOMPARE(*parseShape(text), yaml("[8, 128]"));
    for (const char* text : {"", "8 by 2", "-1", "1.5", "99999999999999999999"}) QVERIFY(!parseShape(text));
    QCOMPARE(downloadedPercent("downloading shard 2 of 30, 7% of 4.6 GiB"), std::optional(7));
    QVERIFY(!downloadedPercent("downloading weights, 3.0 MiB") && !downloadedPercent("loading"));
  }
};

}  // namespace tb

QTEST_APPLESS_MAIN(tb::ModelTest)
#include "model_test.moc"
