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
    case Purpose::Locating: return "locating";
    case Purpose::Tracing: return "tracing";
    case Purpose::Profiling: return "profiling";
    case Purpose::Timing: break;
  }
  return "timing";
}

/// The most by which rounding changes a value, relative to it. In float32 the order of long sums matters more.
double roundingOf(Precision precision) {
  return precision == Precision::Bfloat16 ? 0x1p-8 : precision == Precision::TenBit ? 0x1p-11 : 0x1p-20;
}

class PythonTrial : public Trial {
 public:
  PythonTrial(Server& server, Worker::Options options, Value::Map job, std::int64_t ranks,
              std::optional<std::int64_t> jobs)
      : worker_(server, std::move(options)), job_(std::move(job)), ranks_(ranks), jobs_(jobs) {}

  Sizing size() override {
    Sizing sizing = readSizing(worker_.call("size", job_, "starting"));
    if (ranks_ == 1) sizing.room.jobs = jobs_.value_or(sizing.room.jobs);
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
    return readPreparation(worker_.call("warm_up", {}, "warming up"));
  }

  std::vector<Hazard> findHazards() override { return readHazards(worker_.call("find_hazards", job_, "starting")); }

  std::optional<double> countFlops() override {
    return worker_.call("count_flops", job_, "starting")["flops"].number();
  }

  OutputCheck measureSpread(Precision precision) override {
    return readOutputCheck(worker_.call("spread", {{"rounding", roundingOf(precision)}}, "checking"));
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

  Steps time(int passes, int discarded) override {
    const Value reply = worker_.call("time", {{"passes", passes}, {"discarded", discarded}}, "measuring");
    return {readSteps(reply), reply["allocation_retries"].integer() > 0};
  }

  std::vector<double> timeSingly(int passes) override {
    return readSteps(worker_.call("time_singly", {{"passes", passes}}, "measuring"));
  }

  Footprint park() override { return readFootprint(worker_.call("park", {}, "parking")); }
  void unpark() override { worker_.call("unpark", {}, "returning to the device"); }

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
  bool begun_ = false;
  std::optional<Value> prepared_;
  std::optional<TrialFailure> failure_;
};

}  // namespace

PythonRunner::PythonRunner(Server& server, const ModelSource& model, const Conditions& conditions,
                           const std::string& device, bool trusted)
    : server_(server),
      timeoutSeconds_(*conditions["measure.timeout_s"].number()),
      ranks_(rankCount(conditions)),
      jobs_(conditions["measure.jobs"].integer()) {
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
      std::move(job), ranks_, jobs_);
}

ModelInfo PythonRunner::inspect() {
  return ModelInfo::fromValue(Worker(server_, {timeoutSeconds_}).call("inspect", job_, "starting"));
}

}  // namespace tb
