#include "ui/state/trace_state.h"

#include "core/import/read_trace.h"

namespace tb::ui {

void TraceState::show(std::vector<ShownTrace> wanted, bool alignSteps) {
  std::vector<fs::path> files;
  for (ShownTrace& one : wanted) {
    files.push_back(one.file);
    for (const ShownTrace& held : shown_) {
      if (held.file == one.file) one.trace = held.trace;
    }
  }
  if (files == files_) return;
  files_ = files;
  select({});
  selectRange({});
  shown_.clear();
  error_.reset();
  percent_ = 0;
  job_.abandon();
  const auto read = [this, wanted, alignSteps](const std::stop_token& stop, const Job::Post& post) {
    std::vector<ShownTrace> loaded = wanted;
    int reported = 0;
    const auto onProgress = [&](double share) {
      if (const int percent = static_cast<int>(share * 100); std::exchange(reported, percent) != percent) {
        post([this, percent] {
          percent_ = percent;
          emit progressed();
        });
      }
    };
    for (ShownTrace& one : loaded) {
      if (!one.trace) one.trace = std::make_shared<const Trace>(readTrace(one.file, stop, onProgress));
      one.origin = alignSteps ? one.trace->typicalStep().begin : 0;
    }
    post([this, loaded] { shown_ = loaded; });
  };
  if (!wanted.empty()) {
    job_.start(read, [this](const Error* error) {
      if (error != nullptr) error_ = *error;
      emit changed();
    });
  }
  emit changed();
}

void TraceState::select(std::optional<SliceRef> slice) {
  if (std::exchange(selection_, slice) != slice) emit selectionChanged();
}

void TraceState::selectRange(std::optional<TimeRange> range) {
  if (std::exchange(range_, range) != range) emit rangeChanged();
}

}  // namespace tb::ui
