#include "ui/state/trace_state.h"

#include <algorithm>

#include "core/trace/import/read_trace.h"

namespace tb::ui {
namespace {

void readAll(std::vector<ShownTrace>& traces, const std::stop_token& stop, const std::function<void(int)>& onPercent) {
  const auto missing = static_cast<double>(std::ranges::count(traces, nullptr, &ShownTrace::trace));
  double done = 0;
  int reported = 0;
  for (ShownTrace& one : traces) {
    if (one.trace) continue;
    one.trace = std::make_shared<const Trace>(readTrace(one.file, stop, [&](double share) {
      const int percent = static_cast<int>((done + share) / missing * 100);
      if (std::exchange(reported, percent) != percent) onPercent(percent);
    }));
    if (!one.trace->steps.empty()) one.step = one.trace->medianStep();
    ++done;
  }
}

}  // namespace

void TraceState::show(std::vector<ShownTrace> wanted, bool alignSteps) {
  if (std::ranges::equal(wanted, wanted_, {}, &ShownTrace::file, &ShownTrace::file)) return;
  wanted_ = std::move(wanted);
  alignSteps_ = alignSteps;
  baseline_.clear();
  load();
}

void TraceState::compareWith(const fs::path& baseline) {
  baseline_ = baseline;
  if (!wanted_.empty()) load();
}

void TraceState::retry() {
  load();
}

void TraceState::cancelLoading() {
  if (!isLoading()) return;
  job_.abandon();
  cancelled_ = true;
  emit changed();
}

void TraceState::load() {
  std::vector<ShownTrace> next = wanted_;
  if (hasChosenBaseline()) next = {{baseline_.filename().string(), baseline_}, wanted_.back()};
  if (next.size() == 2 && next.front().title == next.back().title) {
    for (ShownTrace& one : next) one.title = (one.file.parent_path().filename() / one.title).string();
  }
  select({});
  selectRange({});
  held_.insert(held_.end(), shown_.begin(), shown_.end());
  shown_.clear();
  for (ShownTrace& one : next) {
    const auto held = std::ranges::find(held_, one.file, &ShownTrace::file);
    if (held != held_.end()) one = {one.title, one.file, held->trace, held->step};
  }
  held_ = next;
  error_.reset();
  cancelled_ = false;
  percent_ = 0;
  job_.abandon();
  const auto read = [this, next](const std::stop_token& stop, const BackgroundTask::Post& post) {
    std::vector<ShownTrace> loaded = next;
    readAll(loaded, stop, [&](int percent) {
      post([this, percent] {
        percent_ = percent;
        emit progressed();
      });
    });
    post([this, loaded] {
      shown_ = loaded;
      held_.clear();
      align();
    });
  };
  if (!next.empty()) {
    job_.start(read, [this](const Error* error) {
      if (error != nullptr) error_ = *error;
      emit changed();
    });
  }
  emit changed();
}

void TraceState::align() {
  for (ShownTrace& one : shown_) {
    const Trace& trace = *one.trace;
    if (!alignSteps_ && shown_.size() == 1) continue;
    // Without steps, what the traces have in common is the start of their GPU work.
    one.origin = one.step                 ? trace.steps[*one.step].onGpu.begin
                 : !trace.devices.empty() ? trace.start[trace.devices.front().activities.front()]
                                          : 0;
  }
}

void TraceState::focusOnStep(std::size_t section, std::size_t step) {
  ShownTrace& one = shown_.at(section);
  const Nanoseconds before = one.origin;
  one.step = std::min(step, one.trace->steps.size() - 1);
  align();
  if (one.origin != before) selectRange({});
  emit stepChanged();
}

void TraceState::select(std::optional<SliceRef> slice) {
  if (std::exchange(selection_, slice) != slice) emit selectionChanged();
}

void TraceState::selectRange(std::optional<TimeRange> range) {
  if (std::exchange(range_, range) != range) emit rangeChanged();
}

}  // namespace tb::ui
