#include "profiling/host/protocol/python_runner.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/settings/study/rank_rules.h"
#include "profiling/host/protocol/replies.h"
#include "profiling/host/protocol/wire.h"
#include "profiling/host/protocol/worker.h"

namespace tb {
namespace {

const char* nameOf(Purpose purpose) {
  switch (purpose) {
    case Purpose::Checking: return "checking";
    case Purpose::Tracing: return "tracing";
    case Purpose::Profiling: return "profiling";
    case Purpose::Timing: break;
  }
  return "timing";
}

class PythonTrial : public Trial {
 public:
  PythonTrial(Server& server, Worker::Options options, Value::Map job, std::int64_t ranks,
              std::optional<std::int64_t> jobs, Value& revision)
      : worker_(server, std::move(options)), job_(std::move(job)), ranks_(ranks), jobs_(jobs), revision_(revision) {}

  Sizing size() override {
    Sizing sizing = readSizing(worker_.call("size", job_, "starting"));
    if (ranks_ == 1) sizing.room.jobs = jobs_.value_or(sizing.room.jobs);
    revision_ = sizing.sources["revision"];
    return sizing;
  }

  void prepareBesideOthers() override { beginPreparing(true); }

  bool isPrepared(std::chrono::milliseconds wait) override {
    try {
      if (!prepared_ && !failure_) prepared_ = worker_.poll(wait);
    } catch (const TrialFailure& failure) {
      failure_ = failure;
    }
    return prepared_ || failure_;
  }

  Preparation prepare() override {
    beginPreparing(false);
    while (!isPrepared(std::chrono::hours(1))) {
    }
    if (failure_) throw TrialFailure(*failure_);
    return readPreparation(*prepared_);
  }

  Preparation warmUp() override {
    prepare();
    const Value warmed = worker_.call("warm_up", {}, "warming up");
    worker_.liftDeadline();
    return readPreparation(warmed);
  }

  std::vector<Hazard> findHazards() override { return readHazards(worker_.call("find_hazards", job_, "starting")); }

  std::optional<double> countFlops() override {
    return worker_.call("count_flops", job_, "starting")[wire::Survey::flops].number();
  }

  OutputCheck compareModules(const Settings& baseline, bool withoutDropout) override {
    const Value job = job_;
    return readOutputCheck(worker_.call("compare_modules",
                                        {{"model", job["model"]},
                                         {"workload", job["workload"]},
                                         {"baseline", baseline.toValue()},
                                         {"without_dropout", withoutDropout}},
                                        "checking"));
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

  Steps time(int passes) override {
    const Value reply = worker_.call("time", {{"passes", passes}}, "measuring");
    return {readSteps(reply), get(reply, wire::Times::allocation_retries) > 0,
            get(reply, wire::Times::delay_share).value_or(0), readSteps(reply, "first_token"),
            readSteps(reply, "token")};
  }

  std::vector<double> timeSingly(int passes) override {
    return readSteps(worker_.call("time_singly", {{"passes", passes}}, "measuring"));
  }

  Footprint park() override { return readFootprint(worker_.call("park", {}, "parking")); }
  void unpark() override { worker_.call("unpark", {}, "returning to the device"); }

  CompileFacts evidence() override { return readCompileFacts(worker_.call("evidence", {}, "measuring")); }

  DeviceHealth health() override { return DeviceHealth::fromValue(worker_.call("health", {}, "measuring")); }

  TraceFacts trace(int steps, const fs::path& destination) override {
    if (ranks_ > 1) return traceRanks(steps, destination);
    AtomicFile file(destination);
    TraceFacts facts = readTraceFacts(worker_.call("trace", {{"steps", steps}}, "tracing", &file));
    if (!facts.tracer.empty()) file.commit();
    return facts;
  }

  TraceFacts profileBriefly() override { return readTraceFacts(worker_.call("profile_briefly", {}, "screening")); }

 private:
  void beginPreparing(bool besideOthers) {
    if (std::exchange(begun_, true)) return;
    Value::Map arguments = job_;
    arguments.emplace_back("beside_others", besideOthers);
    worker_.begin("prepare", std::move(arguments), "starting");
  }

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
  std::optional<std::int64_t> jobs_;
  Value& revision_;
  bool begun_ = false;
  std::optional<Value> prepared_;
  std::optional<TrialFailure> failure_;
};

}  // namespace

PythonRunner::PythonRunner(Server& server, const ModelSource& model, const Conditions& conditions,
                           const std::string& device, bool trusted)
    : server_(server),
      timeoutSeconds_(conditions.get(keys::measure::timeout_s)),
      ranks_(rankCount(conditions)),
      jobs_(conditions.get(keys::measure::jobs)) {
  Value workload;
  for (const Field& field : studyFields()) {
    if (field.section() == "workload") workload.set(field.path().back(), conditions.valueAt(field.key));
  }
  workload.set("device", device);
  job_ = {{"model", Value::map({{wire::ModelSpec::kind, model.kind == ModelSource::Kind::Exported ? "exported"
                                                        : model.isCommand()                       ? "command"
                                                        : model.isCode()                          ? "file"
                                                                                                  : "hub"},
                                {wire::ModelSpec::location, model.location},
                                {wire::ModelSpec::function, model.function},
                                {wire::ModelSpec::trusted, trusted},
                                {wire::ModelSpec::command, model.words},
                                {wire::ModelSpec::secrets, model.command().secrets()},
                                {wire::ModelSpec::write_limit_gib, conditions[keys::measure::write_limit_gib]},
                                {wire::ModelSpec::timeout_s, timeoutSeconds_}})},
          {"workload", workload}};
}

std::unique_ptr<Trial> PythonRunner::start(TrialSpec spec) {
  Value described = job_;
  if (spec.batchSize) described.setPath({"workload", "batch_size"}, *spec.batchSize);
  if (revision_.isText()) described.setPath({"workload", "revision"}, revision_);
  Value::Map job = described.entries();
  job.emplace_back("settings", spec.settings.toValue());
  job.emplace_back("purpose", nameOf(spec.purpose));
  job.emplace_back("new_inputs", spec.newInputs);
  return std::make_unique<PythonTrial>(
      server_, Worker::Options{timeoutSeconds_, std::move(spec.log), std::move(spec.onPhase), spec.deadline},
      std::move(job), ranks_, jobs_, revision_);
}

ModelInfo PythonRunner::inspect() {
  return ModelInfo::fromValue(Worker(server_, {timeoutSeconds_}).call("inspect", job_, "starting"));
}

}  // namespace tb
