// Any lines as what a runner says: a model can write to its streams, and a remote machine is not ours.
#include <sstream>

#include "core/document/json.h"
#include "core/measure/facts/matmul_shares.h"
#include "core/measure/findings/backend_findings.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/findings/gpu_findings.h"
#include "core/measure/findings/loading_findings.h"
#include "core/measure/findings/output_check.h"
#include "core/settings/study/study.h"
#include "profiling/host/protocol/python_runner.h"
#include "tests/fuzz/fuzz_target.h"

namespace tb::fuzz {
namespace {

class Script : public LineStream {
 public:
  explicit Script(std::string_view lines) : lines_(std::string(lines)) {}
  void writeLine(const std::string& /*line*/) override {}
  std::optional<std::string> readLine(std::chrono::milliseconds /*wait*/) override {
    std::string line;
    return std::getline(lines_, line) ? std::optional(line) : std::nullopt;
  }
  bool outputEnded() const override { return lines_.fail(); }
  const std::string& errorTail() const override { return errorTail_; }

 private:
  std::istringstream lines_;
  std::string errorTail_;
};

void judgeReplies(Trial& trial, const Study& study) {
  const Settings& settings = study.candidates.front().settings;
  const RunEnvironment environment{Capabilities::builtIn(), true};
  const Preparation preparation = trial.prepare();
  noteLoading(preparation.model, study.conditions);
  noteCompileFacts(preparation.evidence);
  findFallbacks(settings, preparation.evidence, environment);
  judgeApplied(settings, preparation.applied, true);
  const OutputCheck check = trial.compareWithReference(false);
  judge(check, {}, {});
  noteBehaviour(check);
  trial.time(1);
  noteDisturbance(trial.health());
  noteHazards(trial.findHazards());
  const TraceFacts facts = trial.trace(1, scratchFile("trace.json.gz", ""));
  findUnusedPrecision(settings, {.matmulDtypes = facts.matmulDtypes, .matmulShares = matmulShares(facts.kernelUs)});
  findOtherAttention(settings, facts);
  findUnreplayedGraphs(settings, facts, environment);
}

}  // namespace

void tryInput(std::string_view input) {
  static const Study study = readStudy(
      "model: a/b\ncandidates: {one: {compile: {enabled: true, mode: reduce-overhead}, precision: {autocast: bf16}, "
      "attention: {backends: [flash]}}}",
      "/nonexistent", Capabilities::builtIn());
  mayRefuse([&] {
    Server server(std::make_unique<Script>(input), "python", {}, {});
    PythonRunner runner(server, *study.model, study.conditions, "cuda:0", false);
    try {
      judgeReplies(*runner.start({study.candidates.front().settings}), study);
    } catch (const TrialFailure& failure) {
      require(!describeFailure(failure).code.empty(), "a failure has a code");
    }
  });
}

}  // namespace tb::fuzz
