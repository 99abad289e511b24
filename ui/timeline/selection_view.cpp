#include "ui/timeline/selection_view.h"

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/trace/analysis/slice_facts.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr std::size_t kLongestValue = 2000;

QString escaped(std::string_view text, std::size_t most = kLongestValue) {
  return qs(elided(text, most)).toHtmlEscaped();
}

QString muted(const QString& html) {
  return "<span style='color:" + colors().muted.name() + "'>" + html + "</span>";
}

QString linked(SliceIndex slice, const QString& html) {
  return slice == kNoSlice ? html
                           : "<a style='text-decoration:none' href='" + QString::number(slice) + "'>" + html + "</a>";
}

QString columnOf(const std::vector<SliceFact>& facts, SliceFact::Topic topic) {
  QString rows;
  for (const SliceFact& fact : facts) {
    if (fact.topic != topic) continue;
    const QString value = linked(fact.slice, escaped(fact.value));
    rows += "<tr><td style='white-space:pre; padding-right:10px'>" + muted(escaped(fact.name, 40)) + "</td><td>" +
            value + "</td></tr>";
  }
  return "<table cellspacing='0' cellpadding='0'>" + rows + "</table>";
}

/// The largest few totals, each a link to its longest slice.
QString largestOf(const char* heading, const std::vector<Total>& totals, Nanoseconds Total::* time) {
  constexpr std::size_t kRows = 5;
  QString rows;
  for (const Total& total : totals | std::views::take(kRows)) {
    if (total.*time == 0) break;
    rows += "<tr><td align='right' style='white-space:pre; padding-right:10px'>" +
            qs(formatDuration(static_cast<double>(total.*time))) + "</td><td>" +
            linked(total.longest, escaped(total.shortName, 44)) + "</td></tr>";
  }
  if (rows.isEmpty()) return {};
  return "<td style='padding-right:16px'>" + muted(heading) + "<table cellspacing='0' cellpadding='0'>" + rows +
         "</table></td>";
}

}  // namespace

SelectionView::SelectionView(Workspace& workspace) : traces_(workspace.traces) {
  setAccessibleName("Selection");
  setFrameShape(QFrame::NoFrame);
  setOpenLinks(false);
  setFont(scaledFont(0.92));
  setViewportMargins(12, 0, 0, 0);
  setPlaceholderText("Click a slice or drag a range in the timeline, or click a row of the Kernels page.");
  connect(this, &QTextBrowser::anchorClicked, this, [this, &workspace](const QUrl& link) {
    workspace.traces.select(SliceRef{section_, link.toString().toUInt()});
    emit workspace.pageWanted(Page::Timeline);
    emit workspace.selectedSliceWanted();
  });
  for (const auto signal : {&TraceState::selectionChanged, &TraceState::rangeChanged}) {
    connect(&traces_, signal, this, [this, signal] {
      rangeIsNewer_ = signal == &TraceState::rangeChanged;
      display();
    });
  }
  settling_.setSingleShot(true);
  settling_.setInterval(80);
  connect(&settling_, &QTimer::timeout, this, [this] {
    job_.start(
        {traces_.shown().back()}, [this](const ShownTrace& shown) { return Scope::range(shown.own(*traces_.range())); },
        [this](const SummaryTask::Summaries& summaries) { displayRange(summaries->front()); });
  });
  connect(&traces_, &TraceState::stepChanged, this, &SelectionView::display);
  connect(&Theme::instance(), &Theme::changed, this, &SelectionView::display);
}

void SelectionView::display() {
  job_.abandon();
  settling_.stop();
  if (traces_.range() && !traces_.shown().empty() && (rangeIsNewer_ || !traces_.selection())) {
    settling_.start();
  } else if (traces_.selection()) {
    displaySlice();
  } else {
    clear();
  }
}

void SelectionView::displayRange(const TraceSummary& summary) {
  section_ = traces_.shown().size() - 1;
  const bool onGpu = !summary.devices.empty();
  const auto ownTime = onGpu ? &Total::gpuSelf : &Total::self;
  const std::string title = formatDuration(static_cast<double>(lengthOf(summary.scope.host))) +
                            (section_ > 0 ? " of " + traces_.shown().back().title : " selected");
  setHtml("<b>" + escaped(title, 200) + "</b> " + muted(escaped(summary.bottleneck.sentence)) +
          "<table width='100%' cellspacing='0' style='margin-top:2px'><tr>" +
          largestOf("Classes", summary.classes, &Total::self) + largestOf("Kernels", summary.kernels, &Total::self) +
          largestOf("Operators", summary.operators, ownTime) + largestOf("Modules", summary.modules, ownTime) +
          "</tr></table>");
}

void SelectionView::displaySlice() {
  const auto& selection = traces_.selection();
  section_ = selection->section;
  const ShownTrace& shown = traces_.shown()[selection->section];
  const Trace& trace = *shown.trace;
  const std::string& name = trace.name(selection->slice);
  const std::string brief = shortName(trace.kind(selection->slice), name);
  const std::vector<SliceFact> facts = factsAbout(trace, selection->slice, shown.origin);
  const QString cell = "<td style='padding-right:16px' width='%1%'>";
  QString html = "<b>" + escaped(brief, 200) + "</b><table width='100%' cellspacing='0' style='margin-top:2px'><tr>";
  html += cell.arg(28) + columnOf(facts, SliceFact::Topic::Time) + "</td>";
  html += cell.arg(42) + columnOf(facts, SliceFact::Topic::Origin) + "</td>";
  html += cell.arg(30) + columnOf(facts, SliceFact::Topic::Argument) + "</td></tr></table>";
  if (brief != name) html += "<p style='margin-top:4px'>" + muted(escaped(name, 20'000)) + "</p>";
  if (const auto code = std::ranges::find(facts, SliceFact::Topic::Code, &SliceFact::topic); code != facts.end())
    html += "<pre style=\"font-family:'" + codeFont().family() + "'\">" + escaped(code->value, 200'000) + "</pre>";
  setHtml(html);
}

}  // namespace tb::ui
