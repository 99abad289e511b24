#include "ui/timeline/selection_view.h"

#include "core/base/text.h"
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

QString columnOf(const std::vector<SliceFact>& facts, SliceFact::Topic topic) {
  QString rows;
  for (const SliceFact& fact : facts) {
    if (fact.topic != topic) continue;
    QString value = escaped(fact.value);
    if (fact.slice != kNoSlice)
      value = "<a style='text-decoration:none' href='" + QString::number(fact.slice) + "'>" + value + "</a>";
    rows += "<tr><td style='white-space:pre; padding-right:10px'>" + muted(escaped(fact.name, 40)) + "</td><td>" +
            value + "</td></tr>";
  }
  return "<table cellspacing='0' cellpadding='0'>" + rows + "</table>";
}

}  // namespace

SelectionView::SelectionView(Workspace& workspace) : traces_(workspace.traces) {
  setAccessibleName("Selection");
  setFrameShape(QFrame::NoFrame);
  setOpenLinks(false);
  setFont(scaledFont(0.92));
  setViewportMargins(12, 0, 0, 0);
  setPlaceholderText("Click a slice in the timeline, or a row of the Kernels page.");
  connect(this, &QTextBrowser::anchorClicked, this, [&workspace](const QUrl& link) {
    workspace.traces.select(SliceRef{workspace.traces.selection()->section, link.toString().toUInt()});
    emit workspace.pageWanted(Page::Timeline);
    emit workspace.selectedSliceWanted();
  });
  connect(&traces_, &TraceState::selectionChanged, this, &SelectionView::display);
  connect(&traces_, &TraceState::stepChanged, this, &SelectionView::display);
  connect(&Theme::instance(), &Theme::changed, this, &SelectionView::display);
}

void SelectionView::display() {
  const auto& selection = traces_.selection();
  if (!selection) {
    clear();
    return;
  }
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
  setHtml(html);
}

}  // namespace tb::ui
