#include "ui/state/summary_job.h"

namespace tb::ui {

void SummaryTask::start(const std::vector<ShownTrace>& traces, const std::function<Scope(const ShownTrace&)>& scopeOf,
                        std::function<void(const Summaries&)> done) {
  std::vector<std::pair<std::shared_ptr<const Trace>, Scope>> wanted;
  wanted.reserve(traces.size());
  for (const ShownTrace& shown : traces) wanted.emplace_back(shown.trace, scopeOf(shown));
  job_.start(
      [wanted, done = std::move(done)](const std::stop_token& stop, const BackgroundTask::Post& post) {
        const auto summaries = std::make_shared<std::vector<TraceSummary>>();
        for (const auto& [trace, scope] : wanted) summaries->push_back(summarize(*trace, scope, stop));
        post([done, summaries] { done(summaries); });
      },
      [](const Error*) {});
}

Scope scopeInFocus(const ShownTrace& shown) {
  return shown.step ? Scope::step(*shown.trace, *shown.step) : Scope::whole(*shown.trace);
}

}  // namespace tb::ui
