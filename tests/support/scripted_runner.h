#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <utility>

#include "core/base/error.h"
#include "core/measure/facts/runner.h"

namespace tb {

/// Stands in for processes where a test needs a device of a chosen size, or a failure at a chosen call.
/// It knows a candidate by its compile.recompile_limit, unless it is given `scriptFor`.
class ScriptedRunner : public Runner {
 public:
  static constexpr int kNewTokens = 11;

  struct Script {
    double stepMs = 10;
    std::int64_t bytes = 1;
    double outputError = 0;
    int crashAtTurn = -1;
    CompileFacts evidence = {};
    double compileSeconds = 0;
    std::optional<double> gradientError = {};
    std::int64_t cacheBytes = 0;  // that it would like besides; without them its allocator retries, and it is slow
    bool failsToPark = false;
    std::optional<double> latencyMs = {};    // with this, the host runs ahead
    std::int64_t contextBytes = 0;           // held, but no tensors
    std::optional<double> moduleError = {};  // of outputs and gradients alike; empty if it has no modules
    bool hidesOutputs = false;
    bool usesTf32 = false;
    std::function<double(int step)> costAt = {};  // multiplies each of its steps
    std::optional<double> firstTokenMs = {};      // with this, it generates kNewTokens in a step
  };

  std::map<std::int64_t, Script> scripts;
  std::function<Script(const TrialSpec&)> scriptFor;
  std::function<double()> noise;       // multiplies each turn's time
  std::function<double()> delayShare;  // of each turn, which takes that much longer
  std::string fingerprint;
  std::int64_t capacity = 1000;
  bool reportsMemory = false;
  std::optional<std::int64_t> parkedBytes;  // that a parked trial keeps on the device; empty if none can park
  std::int64_t hostCapacity = 1'000'000;    // a parked trial takes as much of it as it had of the device
  bool exclusive = false;
  std::string refusal = "out_of_memory";  // the kind of failure for lack of room
  std::int64_t jobs = 1;
  int cancelAtTurn = -1;
  std::map<Purpose, TraceFacts> traces;  // a tracer that has no entry fails, unless none has one
  DeviceHealth health;
  Applied applied;
  std::vector<Hazard> hazards;
  std::vector<TrialSpec> started;

  std::vector<std::pair<char, std::int64_t>> calls;  // 'p'repare, 't'ime or t'r'ace, and by whom
  int refusals = 0;                                  // for lack of memory
  int alive = 0;
  int mostAlive = 0;
  int preparing = 0;
  int mostPreparing = 0;
  int disturbances = 0;  // turns, and autotuning, that ran while another trial was preparing

  auto loadsOf(std::int64_t id) const { return std::ranges::count(calls, std::pair('p', id)); }

  std::unique_ptr<Trial> start(TrialSpec spec) override {
    started.push_back(spec);
    const std::int64_t id = spec.settings.get(keys::compile::recompile_limit);
    return std::make_unique<ScriptedTrial>(*this, id, spec, scriptFor ? scriptFor(spec) : scripts[id]);
  }

 private:
  class ScriptedTrial : public Trial {
   public:
    ScriptedTrial(ScriptedRunner& runner, std::int64_t id, const TrialSpec& spec, Script script)
        : runner_(runner),
          id_(id),
          purpose_(spec.purpose),
          autotunes_(spec.settings.get(keys::compile::mode).starts_with("max-autotune")),
          script_(std::move(script)) {}
    ~ScriptedTrial() override {
      runner_.used_ -= held_;
      runner_.usedOnHost_ -= onHost_;
      runner_.alive -= loaded_ ? 1 : 0;
      runner_.preparing -= preparing_ ? 1 : 0;
    }

    Sizing size() override {
      load();
      Sizing sizing{{.jobs = runner_.jobs}, footprint(),        script_.bytes / 4, 1,
                    script_.stepMs / 1000,  runner_.fingerprint};
      if (runner_.reportsMemory)
        sizing.room = {runner_.capacity, runner_.hostCapacity, {}, runner_.exclusive, runner_.jobs};
      return sizing;
    }
    void prepareBesideOthers() override {
      preparing_ = true;
      runner_.mostPreparing = std::max(runner_.mostPreparing, ++runner_.preparing);
    }
    bool isPrepared(std::chrono::milliseconds /*wait*/) override {
      try {
        if (!failure_) load();
      } catch (const TrialFailure& failure) {
        failure_ = failure;
      }
      runner_.disturbances += autotunes_ && runner_.preparing > 1 ? 1 : 0;
      runner_.preparing -= std::exchange(preparing_, false) ? 1 : 0;
      return true;
    }
    Preparation prepare() override {
      if (failure_) throw TrialFailure(*failure_);
      load();
      Preparation preparation;
      preparation.passSeconds = script_.stepMs / 1000;
      preparation.runsAhead = script_.latencyMs.has_value();
      preparation.model.batchSize = 4;
      if (script_.firstTokenMs) preparation.model.newTokens = kNewTokens;
      preparation.applied = runner_.applied;
      preparation.evidence.modelShares = script_.evidence.modelShares;
      preparation.peakMemoryBytes = script_.bytes - script_.contextBytes;
      if (script_.compileSeconds > 0) preparation.compileSeconds = script_.compileSeconds;
      preparation.footprint = footprint();
      return preparation;
    }
    Preparation warmUp() override { return prepare(); }
    Footprint park() override {
      if (script_.failsToPark) fail("exception");
      hold(*runner_.parkedBytes);
      runner_.usedOnHost_ += script_.bytes - std::exchange(onHost_, script_.bytes);
      if (runner_.usedOnHost_ > runner_.hostCapacity) throw std::logic_error("the host's memory ran out");
      return footprint();
    }
    void unpark() override { hold(script_.bytes); }
    OutputCheck compareModules(const Settings& /*baseline*/, bool /*withoutDropout*/) override {
      if (!script_.moduleError) return {.outputs = {}, .mutated = {}, .obstacle = "it has none"};
      return {{{.path = "layer", .error = *script_.moduleError, .ofModule = true},
               {.path = "layer.weight", .error = *script_.moduleError, .gradient = true}},
              {}};
    }
    std::vector<double> timeSingly(int /*passes*/) override { return {*script_.latencyMs}; }
    OutputCheck recordReference() override { return {{{.path = "output"}}, {}, false}; }
    OutputCheck compareWithReference(bool /*withoutDropout*/) override {
      OutputCheck check{{{.path = "output", .error = script_.outputError}}, {}, false};
      if (script_.gradientError)
        check.outputs.push_back({.path = "layer.weight", .error = *script_.gradientError, .gradient = true});
      check.usesTf32 = script_.usesTf32;
      if (script_.hidesOutputs) check.outputs.clear();
      return check;
    }
    Steps time(int passes) override {
      if (held_ != script_.bytes) throw std::logic_error("it was timed while parked");
      runner_.calls.emplace_back('t', id_);
      runner_.disturbances += runner_.preparing;
      if (runner_.turns_++ == runner_.cancelAtTurn) throw Cancelled();
      if (turns_++ == script_.crashAtTurn) fail("crash");
      const bool retries = runner_.used_ + script_.cacheBytes > runner_.capacity;
      const double stepMs = script_.stepMs * (runner_.noise ? runner_.noise() : 1) * (retries ? 3 : 1);
      Steps steps{{}, retries, runner_.delayShare ? runner_.delayShare() : 0};
      for (int pass = 0; pass < passes; ++pass)
        steps.ms.push_back(stepMs * (script_.costAt ? script_.costAt(++steps_) : 1) / (1 - steps.delayShare));
      if (const auto first = script_.firstTokenMs) {
        steps.firstTokenMs.assign(steps.ms.size(), *first);
        steps.tokenMs.assign(steps.ms.size(), (stepMs - *first) / (kNewTokens - 1));
      }
      return steps;
    }
    CompileFacts evidence() override { return script_.evidence; }
    TraceFacts profileBriefly() override { return {}; }
    std::optional<double> countFlops() override { return 1e12; }
    DeviceHealth health() override { return runner_.health; }
    std::vector<Hazard> findHazards() override { return runner_.hazards; }
    TraceFacts trace(int /*steps*/, const fs::path& /*destination*/) override {
      runner_.calls.emplace_back('r', id_);
      if (!runner_.traces.empty() && !runner_.traces.contains(purpose_)) fail("collector_unavailable");
      return runner_.traces.empty() ? TraceFacts() : runner_.traces[purpose_];
    }

   private:
    void load() {
      if (loaded_) return;
      runner_.calls.emplace_back('p', id_);
      if (runner_.exclusive && runner_.alive > 0) {
        ++runner_.refusals;
        fail("device_busy");
      }
      hold(script_.bytes);
      loaded_ = true;
      runner_.mostAlive = std::max(runner_.mostAlive, ++runner_.alive);
    }

    void hold(std::int64_t bytes) {
      if (runner_.used_ - held_ + bytes > runner_.capacity) {
        ++runner_.refusals;
        fail(runner_.refusal);
      }
      runner_.used_ += bytes - std::exchange(held_, bytes);
    }

    Footprint footprint() const {
      return runner_.reportsMemory ? Footprint{script_.bytes, onHost_, runner_.parkedBytes, script_.bytes}
                                   : Footprint();
    }

    [[noreturn]] static void fail(const std::string& kind) {
      TrialFailure failure;
      failure.kind = kind;
      throw failure;
    }

    ScriptedRunner& runner_;
    std::int64_t id_;
    Purpose purpose_;
    bool autotunes_;
    Script script_;
    std::int64_t held_ = 0;
    std::int64_t onHost_ = 0;
    bool loaded_ = false;
    bool preparing_ = false;
    std::optional<TrialFailure> failure_;
    int turns_ = 0;
    int steps_ = 0;
  };

  std::int64_t used_ = 0;
  std::int64_t usedOnHost_ = 0;
  int turns_ = 0;
};

}  // namespace tb
