#pragma once

#include <map>
#include <set>

#include "core/base/error.h"
#include "core/tuning/runner.h"

namespace tb {

/// Stands in for processes where a test needs a device of a chosen size, or a failure at a chosen call.
/// It knows a candidate by its compile.recompile_limit, unless it is given `scriptFor`.
class ScriptedRunner : public Runner {
 public:
  struct Script {
    double stepMs = 10;
    std::int64_t bytes = 1;
    double outputError = 0;
    int crashAtTurn = -1;
    Evidence evidence = {};
    double compileSeconds = 0;
    std::optional<double> gradientError = {};
  };

  std::map<std::int64_t, Script> scripts;
  std::function<Script(const TrialSpec&)> scriptFor;
  std::function<double()> noise;  // multiplies each turn's time
  std::int64_t capacity = 1000;
  bool reportsMemory = false;
  int cancelAtTurn = -1;
  std::map<Purpose, TraceFacts> traces;  // a tracer that has no entry fails, unless none has one
  DeviceHealth health;
  std::vector<Hazard> hazards;
  std::vector<TrialSpec> started;

  std::vector<std::pair<char, std::int64_t>> calls;  // 'p'repare, 't'ime or t'r'ace, and by whom
  int refusals = 0;                                  // for lack of memory
  int alive = 0;
  int mostAlive = 0;

  std::unique_ptr<Trial> start(TrialSpec spec) override {
    started.push_back(spec);
    const std::int64_t id = *spec.settings["compile.recompile_limit"].integer();
    return std::make_unique<ScriptedTrial>(*this, id, spec.purpose, scriptFor ? scriptFor(spec) : scripts[id]);
  }

 private:
  class ScriptedTrial : public Trial {
   public:
    ScriptedTrial(ScriptedRunner& runner, std::int64_t id, Purpose purpose, Script script)
        : runner_(runner), id_(id), purpose_(purpose), script_(std::move(script)) {}
    ~ScriptedTrial() override {
      runner_.used_ -= held_;
      runner_.alive -= held_ > 0 ? 1 : 0;
    }

    Preparation prepare() override {
      runner_.calls.emplace_back('p', id_);
      if (runner_.used_ + script_.bytes > runner_.capacity) {
        ++runner_.refusals;
        fail("out_of_memory");
      }
      runner_.used_ += held_ = script_.bytes;
      runner_.mostAlive = std::max(runner_.mostAlive, ++runner_.alive);
      Preparation preparation;
      preparation.passSeconds = script_.stepMs / 1000;
      preparation.model.batchSize = 4;
      preparation.peakMemoryBytes = held_;
      if (script_.compileSeconds > 0) preparation.compileSeconds = script_.compileSeconds;
      if (runner_.reportsMemory) {
        preparation.heldBytes = held_;
        preparation.freeBytes = runner_.capacity - runner_.used_;
      }
      return preparation;
    }
    OutputCheck recordReference() override { return {{{.path = "output"}}, {}, false}; }
    OutputCheck compareWithReference(bool /*withoutDropout*/) override {
      OutputCheck check{{{.path = "output", .error = script_.outputError}}, {}, false};
      if (script_.gradientError)
        check.outputs.push_back({.path = "layer.weight", .error = *script_.gradientError, .gradient = true});
      return check;
    }
    std::vector<double> time(int passes, int /*discarded*/) override {
      runner_.calls.emplace_back('t', id_);
      if (runner_.turns_++ == runner_.cancelAtTurn) throw Cancelled();
      if (turns_++ == script_.crashAtTurn) fail("crash");
      return std::vector(static_cast<std::size_t>(passes), script_.stepMs * (runner_.noise ? runner_.noise() : 1));
    }
    Evidence evidence() override { return script_.evidence; }
    TraceFacts glance() override { return {}; }
    std::optional<double> countFlops() override { return 1e12; }
    DeviceHealth health() override { return runner_.health; }
    std::vector<Hazard> findHazards() override { return runner_.hazards; }
    TraceFacts trace(int /*steps*/, const fs::path& /*destination*/) override {
      runner_.calls.emplace_back('r', id_);
      if (!runner_.traces.empty() && !runner_.traces.contains(purpose_)) fail("collector_unavailable");
      return runner_.traces.empty() ? TraceFacts() : runner_.traces[purpose_];
    }

   private:
    [[noreturn]] static void fail(const char* kind) {
      TrialFailure failure;
      failure.kind = kind;
      throw failure;
    }

    ScriptedRunner& runner_;
    std::int64_t id_;
    Purpose purpose_;
    Script script_;
    std::int64_t held_ = 0;
    int turns_ = 0;
  };

  std::int64_t used_ = 0;
  int turns_ = 0;
};

}  // namespace tb
