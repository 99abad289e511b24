#include "core/measure/facts/matmul_shares.h"
#include "core/measure/findings/backend_findings.h"
#include "core/measure/findings/compile_findings.h"
#include "core/measure/findings/remedies.h"
#include "core/search/space.h"
#include "core/trace/analysis/names.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

Settings settingsOf(const std::string& text) {
  return readStudy("model: m\ncandidates: {one: " + text + "}", "/", Capabilities::builtIn()).candidates[0].settings;
}

TracedKernels ranOf(const std::map<std::string, double>& kernelUs) {
  const Value shares = matmulShares(kernelUs);
  return {.matmulDtypes = knownDtypes(shares), .matmulShares = shares};
}

}  // namespace

class GpuEvidenceTest : public QObject {
  Q_OBJECT

 private slots:
  void operatorsAndReplayedKernelsShowTheAttentionBackend() {
    for (const auto& [name, backend] : {std::pair("void pytorch_flash::flash_fwd_kernel<Traits>(Params)", "flash"),
                                        {"aten::_scaled_dot_product_flash_attention_for_cpu", "flash"},
                                        {"fmha_cutlassF_bf16_aligned_64x64_rf_sm80", "efficient"},
                                        {"cudnn_generated_fort_native_sdpa_sm90_flash_fprop", "cudnn"},
                                        {"aten::_scaled_dot_product_attention_math", "math"},
                                        {"aten::scaled_dot_product_attention", ""}})
      CHECK_TEXT(std::string(attentionBackendOf(name)), backend);
  }

  void aKernelsNameTellsTheDtypeOfItsProducts_data() {
    QTest::addColumn<QString>("dtype");
    const std::pair<const char*, const char*> kernels[] = {
        {"nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_TNT", "bfloat16"},
        {"nvjet_tst_192x192_64x4_2x1_v_bz_coopB_NNN", "bfloat16"},
        {"nvjet_sm100_hsh_128x256_64x6_2x1_2cta_v_bz_TNT", "float16"},
        {"nvjet_sm90_qqtst_128x128_128x6_2x1_v_bz_TNT", "float8"},
        {"ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_stages_32x5_nn", "bfloat16"},
        {"ampere_fp16_s16816gemm_fp16_256x128_ldg8_f2f_stages_64x3_tn", "float16"},
        {"ampere_sgemm_128x64_tn", "float32"},
        {"volta_scudnn_128x64_relu_interior_nn_v1", "float32"},
        {"sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma", "float32"},
        {"sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32_warpgroupsize1x1x1", "tf32"},
        {"sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc", "bfloat16"},
        {"void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_16x5_nt_align4>(Params)", "tf32"},
        {"triton_tem_fused_mm_0", ""},
        {"cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7_64x128x64", "none"},
        {"void cublasLt::splitKreduce_kernel<32, 16, int, float, __nv_bfloat16, float>(Params)", "none"},
        {"void at::native::vectorized_elementwise_kernel<4, FillFunctor<float> >(int)", "none"},
    };
    for (const auto& [name, dtype] : kernels) QTest::newRow(name) << dtype;
  }
  void aKernelsNameTellsTheDtypeOfItsProducts() {
    QTEST(QString::fromStdString(std::string(productDtype(QTest::currentDataTag()).value_or("none"))), "dtype");
  }

  void oneUnknownKernelHidesNoOther() {
    const Settings bf16 = settingsOf("{precision: {autocast: bfloat16}}");
    const TracedKernels sound = ranOf({{"nvjet_sm90_tst_256x128_64x4", 90}, {"triton_tem_fused_mm_0", 10}});
    QCOMPARE(sound.matmulShares, yaml("{bfloat16: 0.9, unknown: 0.1}"));
    QVERIFY(findUnusedPrecision(bf16, sound).empty());
    QCOMPARE(findUnusedPrecision(bf16, ranOf({{"ampere_sgemm_128x64_tn", 99}, {"triton_tem_mm", 1}})).size(), 1U);
    QVERIFY(findUnusedPrecision(bf16, ranOf({{"ampere_sgemm_128x64_tn", 1}, {"triton_tem_mm", 99}})).empty());
  }

  void flashThatDoesNotFitIsMendedWithTheEfficientKernelOnAGpu() {
    for (const bool onGpu : {true, false}) {
      Finding finding{Finding::Weight::Failure, "no_attention_kernel", ""};
      addRemedyAndExcerpt(finding, settingsOf("{attention: {backends: [flash]}}"), onGpu);
      QCOMPARE(finding.remedy["attention.backends"].texts(), (Words{"flash", onGpu ? "efficient" : "math"}));
    }
  }

  void losingFlashAttentionToAMaskIsReported() {
    CandidateResult baseline, compiled;
    baseline.ran.attention = {"flash"};
    compiled.settings = settingsOf("{compile: {enabled: true}}");
    compiled.ran.attention = {"efficient"};
    CHECK_TEXT(noteLostAttentionKernel(compiled, baseline).at(0).code, "attention_became_masked");
    compiled.settings.set(keys::attention::backends, Value::list({"efficient"}));
    QVERIFY(noteLostAttentionKernel(compiled, baseline).empty());
    CHECK_TEXT(judgeApplied({}, Applied(yaml("{cache_turned_off: true}")), true).at(0).code, "cache_off");
  }

  void autotuningCountsAsTiming() {
    for (const char* text : {"{compile: {enabled: true, mode: max-autotune}}",
                             "{compile: {enabled: true, options: {coordinate_descent_tuning: true}}}",
                             "{torch_config: {torch.backends.cudnn.benchmark: true}}", "{runtime: aoti}"})
      QVERIFY2(timesWhilePreparing(settingsOf(text), true), text);
    for (const char* text : {"{compile: {enabled: true}}", "{torch_config: {torch.backends.cudnn.benchmark: false}}"})
      QVERIFY2(!timesWhilePreparing(settingsOf(text), true), text);
  }

  void theSearchTriesCudnnBenchmarkAndKeepsOtherFlags() {
    const Study study = readStudy("model: m", "/", Capabilities::builtIn());
    const std::vector<Axis> space = searchSpace(study, {}, Capabilities::builtIn(), true);
    const auto axis = std::ranges::find(space, "convolutions", &Axis::name);
    QVERIFY(axis != space.end());
    const Settings own = settingsOf("{torch_config: {torch.backends.cudnn.deterministic: true}}");
    const Settings moved = axis->apply(own, axis->moves.at(1));
    QCOMPARE(moved[keys::torch_config].entries().size(), 2U);
    CHECK_TEXT(labelOf(moved, space), "cudnn-benchmark");
    QCOMPARE(axis->apply(moved, axis->moves.at(0)).toValue(), own.toValue());
  }

  void lossScalingWithBfloat16WeightsIsRefused() {
    const Study study = readStudy(
        "model: m\nworkload: {task: training}\ncandidates: {a: {precision: {weights: bfloat16, grad_scaler: true}}}",
        "/", Capabilities::builtIn());
    QVERIFY(hasErrors(study.candidates[0].diagnostics));
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::GpuEvidenceTest)
#include "gpu_evidence_test.moc"
