#include "ui/pages/kernels/table_chooser.h"

#include "ui/base/strings.h"
#include "ui/widgets/segments.h"

namespace tb::ui {
namespace {

QStringList titlesOf(std::string_view SummaryTable::* title) {
  QStringList titles;
  for (const SummaryTable& table : summaryTables()) titles << qs(table.*title);
  return titles;
}

/// The index of the first table with the same title.
std::size_t familyOf(std::size_t index) {
  const auto tables = summaryTables();
  return static_cast<std::size_t>(std::ranges::find(tables, tables[index].title, &SummaryTable::title) -
                                  tables.begin());
}

}  // namespace

TableChooser::TableChooser(QObject* parent)
    : QObject(parent),
      families_(new Segments("Table", titlesOf(&SummaryTable::title))),
      views_(new Segments("View", titlesOf(&SummaryTable::view))),
      offered_(summaryTables().size()) {
  select(0);
  for (const Segments* segments : {families_, views_}) {
    connect(segments, &Segments::chosen, this, [this](int index) {
      select(static_cast<std::size_t>(index));
      emit chosen();
    });
  }
}

QWidget* TableChooser::families() const {
  return families_;
}

QWidget* TableChooser::views() const {
  return views_;
}

void TableChooser::offer(std::vector<bool> offered, std::string_view preferred, bool reset) {
  offered_ = std::move(offered);
  if (reset || !offered_[current_]) {
    const auto tables = summaryTables();
    current_ = static_cast<std::size_t>(std::ranges::find(tables, preferred, &SummaryTable::name) - tables.begin());
    const auto first = std::find(offered_.begin() + static_cast<std::ptrdiff_t>(current_), offered_.end(), true);
    if (first != offered_.end()) current_ = static_cast<std::size_t>(first - offered_.begin());
  }
  select(current_);
}

void TableChooser::select(std::size_t index) {
  current_ = index;
  int views = 0;
  for (std::size_t other = 0; other < offered_.size(); ++other) {
    const bool isView = offered_[other] && familyOf(other) == familyOf(index);
    families_->setOffered(static_cast<int>(other), offered_[other] && familyOf(other) == other);
    views_->setOffered(static_cast<int>(other), isView);
    views += isView ? 1 : 0;
  }
  families_->setCurrent(static_cast<int>(familyOf(index)));
  views_->setCurrent(static_cast<int>(index));
  views_->setVisible(views > 1);
}

}  // namespace tb::ui
