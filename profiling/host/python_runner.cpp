#include "profiling/host/python_runner.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/settings/rank_rules.h"
#include "profiling/host/replies.h"
#include "profiling/host/worker.h"

namespace tb {
namespace {

const char* nameOf(Purpose purpose) {
  switch (purpose) {
    case Purpose::Checking: return "checking";
    case Purpose::Float64: return "float64";
    case Purpose::Locating: return "locating";
    case Purpose::Tracing: return "tracing";
    case Purpose::Profiling: return "profiling";
    case Purpose::Timing: break;
  }
  return "timing";
}

class PythonTrial : public Trial {
 public:
  PythonTrial(Server& server, Worker::Options options, Value::Map job, std::int64_t ranks)
      : worker_(server, std::move(options)), job_(std::move(job)), ranks_(ranks) {}

  Preparation prepare() override { return readPreparation(worker_.call("prepare", job_, "starting")); }

  std::vector<Hazard> findHazards() override { return readHazards(worker_.call("find_hazards", job_, "starting")); }

  std::optional<double> countFlops() override {
    return worker_.call("count_flops", job_, "starting")["flops"].number();
  }

  OutputCheck recordReference() override { return readOutputCheck(worker_.call("record_reference", {}, "checking")); }

  OutputCheck compareWithReference(bool withoutDropout) override {
    return readOutputCheck(worker_.call("compare", {{"without_dropout", withoutDropout}}, "checking"));
  }

  OutputCheck compareInReferenceParts(bool withoutDropout) override {
    if (ranks_ == 1) return compareWithReference(withoutDropout);
    return readOutputCheck(
        worker_.call("compare_in_reference_parts", {{"without_dropout", withoutDropout}}, "checking"));
  }

  std::vector<double> time(int passes, int discarded) override {
    return readSteps(worker_.call("time", {{"passes", passes}, {"discarded", discarded}}, "measuring"));
  }

  Evidence evidence() override { return readEvidence(worker_.call("evidence", {}, "measuring")); }

  DeviceHealth health() override { return DeviceHealth::fromValue(worker_.call("health", {}, "measuring")); }

  TraceFacts trace(int steps, const fs::path& destination) override {
    if (ranks_ > 1) return traceRanks(steps, destination);
    AtomicFile file(destination);
    TraceFacts facts = readTraceFacts(worker_.call("trace", {{"steps", steps}}, "tracing", &file));
    if (!facts.tracer.empty()) file.commit();
    return facts;
  }

  TraceFacts glance() override { return readTraceFacts(worker_.call("glance", {}, "screening")); }

 private:
  TraceFacts traceRanks(int steps, const fs::path& folder) {
    const Value reply = worker_.call("trace", {{"steps", steps}}, "tracing");
    makeFolder(folder);
    for (std::int64_t rank = 0; rank < ranks_; ++rank) {
      AtomicFile file(folder / fmt::format("rank-{}.json.gz", rank));
      worker_.call("send_trace", {{"rank", rank}}, "tracing", &file);
      file.commit();
    }
    return readTraceFacts(reply);
  }

  Worker worker_;
  Value::Map job_;
  std::int64_t ranks_;
};

}  // namespace

PythonRunner::PythonRunner(Server& server, const ModelSource& model, const Conditions& conditions,
                           const std::string& device, bool trusted)
    : server_(server), timeoutSeconds_(*conditions["measure.timeout_s"].number()), ranks_(rankCount(conditions)) {
  Value workload;
  for (const Field& field : studyFields()) {
    if (field.section() == "workload") workload.set(field.path().back(), conditions[field.key]);
  }
  workload.set("device", device);
  job_ = {{"model", Value::map({{"kind", model.kind == ModelSource::Kind::Exported ? "exported"
                                         : model.isCode()                          ? "file"
                                                                                   : "hub"},
                                {"location", model.location},
                                {"function", model.function},
                                {"trusted", trusted}})},
          {"workload", workload}};
}

std::unique_ptr<Trial> PythonRunner::start(TrialSpec spec) {
  Value described = job_;
  if (spec.batchSize) described.setPath({"workload", "batch_size"}, *spec.batchSize);
  Value::Map job = described.entries();
  job.emplace_back("settings", spec.settings.toValue());
  job.emplace_back("purpose", nameOf(spec.purpose));
  job.emplace_back("new_inputs", spec.newInputs);
  return std::make_unique<PythonTrial>(
      server_,
      Worker::Options{std::min(timeoutSeconds_, spec.phaseSeconds.value_or(timeoutSeconds_)), std::move(spec.log),
                      std::move(spec.onPhase)},
      std::move(job), ranks_);
}

ModelInfo PythonRunner::inspect() {
  return ModelInfo::fromValue(Worker(server_, {timeoutSeconds_}).call("inspect", job_, "starting"));
}

}  // namespace tb
