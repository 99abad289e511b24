#include "profiling/host/python_runner.h"

#include "core/base/error.h"
#include "profiling/host/replies.h"
#include "profiling/host/worker.h"

namespace tb {
namespace {

class PythonTrial : public Trial {
 public:
  PythonTrial(Server& server, Worker::Options options, Value::Map job)
      : worker_(server, std::move(options)), job_(std::move(job)) {}

  Preparation prepare(bool checked) override {
    Value::Map arguments = job_;
    arguments.emplace_back("checked", checked);
    return readPreparation(worker_.call("prepare", std::move(arguments), "starting"));
  }

  OutputCheck recordReference() override { return readOutputCheck(worker_.call("record_reference", {}, "checking")); }

  OutputCheck compareWithReference(bool withoutDropout) override {
    return readOutputCheck(worker_.call("compare", {{"without_dropout", withoutDropout}}, "checking"));
  }

  std::vector<double> time(int passes, int discarded) override {
    const Value reply = worker_.call("time", {{"passes", passes}, {"discarded", discarded}}, "measuring");
    std::vector<double> stepsMs;
    for (const Value& step : reply["steps_ms"].items()) stepsMs.push_back(step.number().value_or(0));
    return stepsMs;
  }

  Evidence evidence() override { return readEvidence(worker_.call("evidence", {}, "measuring")); }

  TraceFacts trace(int steps, const fs::path& destination) override {
    AtomicFile file(destination);
    const Value reply = worker_.call("trace", {{"steps", steps}}, "tracing", &file);
    file.commit();
    return readTraceFacts(reply);
  }

 private:
  Worker worker_;
  Value::Map job_;
};

}  // namespace

PythonRunner::PythonRunner(Server& server, const ModelSource& model, const Conditions& conditions,
                           const std::string& device, bool trusted)
    : server_(server), timeoutSeconds_(*conditions["measure.timeout_s"].number()) {
  Value workload;
  for (const Field& field : studyFields()) {
    if (field.section() == "workload") workload.set(field.path().back(), conditions[field.key]);
  }
  workload.set("device", device);
  job_ = {{"model", Value::map({{"kind", model.kind == ModelSource::Kind::PythonFile ? "file" : "hub"},
                                {"location", model.location},
                                {"function", model.function},
                                {"trusted", trusted}})},
          {"workload", workload}};
}

std::unique_ptr<Trial> PythonRunner::start(TrialSpec spec) {
  Value::Map job = job_;
  job.emplace_back("settings", spec.settings.toValue());
  return std::make_unique<PythonTrial>(
      server_, Worker::Options{timeoutSeconds_, std::move(spec.log), std::move(spec.onPhase)}, std::move(job));
}

ModelInfo PythonRunner::inspect() {
  return ModelInfo::fromValue(Worker(server_, {timeoutSeconds_}).call("inspect", job_, "starting"));
}

}  // namespace tb
