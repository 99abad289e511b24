#include "ui/pages/sharding/plan_tables.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QKeyEvent>

#include "core/base/units.h"
#include "core/sharding/wording.h"
#include "core/tables/table.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"
#include "ui/widgets/cell_delegate.h"

namespace tb::ui {
namespace {

using namespace sharding;

void setTone(QTreeWidgetItem* row, int column, Tone tone) {
  row->setData(column, kToneRole, static_cast<int>(tone));
}

template <typename Rows, typename Bytes>
Scale scaleOfLargest(const Rows& rows, const Bytes& bytes) {
  double largest = 0;
  for (const auto& row : rows) largest = std::max(largest, bytes(row));
  return byteScale(largest);
}

}  // namespace

PlanTable::PlanTable(const QString& name, const QStringList& headings) {
  setObjectName(name);
  setAccessibleName(name);
  setItemDelegate(new CellDelegate(this));
  setRootIsDecorated(false);
  setUniformRowHeights(true);
  setColumnCount(static_cast<int>(headings.size()));
  header()->setStretchLastSection(false);
  header()->setResizeContentsPrecision(100);
  for (int column = 0; column < headings.size(); ++column) {
    const bool right = headings[column].startsWith('>');
    headerItem()->setText(column, headings[column].mid(right ? 1 : 0));
    headerItem()->setTextAlignment(column, (right ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
    header()->setSectionResizeMode(column, column == 0 ? QHeaderView::Stretch : QHeaderView::ResizeToContents);
  }
}

QTreeWidgetItem* PlanTable::addRow(const Words& cells) {
  auto* row = new QTreeWidgetItem;
  for (int column = 0; column < columnCount(); ++column) {
    row->setText(column, qs(cells[static_cast<std::size_t>(column)]));
    row->setData(column, Qt::TextAlignmentRole, headerItem()->textAlignment(column));
  }
  row->setToolTip(0, plainTip(row->text(0)));
  addTopLevelItem(row);
  return row;
}

void PlanTable::keyPressEvent(QKeyEvent* event) {
  if (!event->matches(QKeySequence::Copy)) return QTreeWidget::keyPressEvent(event);
  Table table;
  table.rows.resize(static_cast<std::size_t>(topLevelItemCount()));
  for (int column = 0; column < columnCount(); ++column) {
    table.columns.push_back({headerItem()->text(column).toStdString(), ""});
    for (int row = 0; row < topLevelItemCount(); ++row)
      table.rows[static_cast<std::size_t>(row)].cells.emplace_back(topLevelItem(row)->text(column).toStdString());
  }
  QGuiApplication::clipboard()->setText(qs(toCsv(table, '\t')));
}

PlanTable* makeMeshTable() {
  auto* table = new PlanTable("Meshes", {"Mesh", ">Cost", ">Memory", ">Of capacity", ">Sent", ">Off host"});
  table->header()->setSectionResizeMode(3, QHeaderView::Fixed);
  table->header()->resizeSection(3, 130);
  table->headerItem()->setToolTip(
      1, "Arithmetic and traffic together. 1× is an even share of the work, with nothing sent.");
  table->headerItem()->setToolTip(4, "Data sent by one device in a step.");
  table->headerItem()->setToolTip(5, "The part of the data sent that goes between hosts.");
  return table;
}

void showMeshes(PlanTable& table, const Plan& plan) {
  table.clear();
  if (!plan.ranking) return;
  const std::vector<Estimate>& meshes = plan.ranking->best;
  const Scale memory = scaleOfLargest(meshes, [](const Estimate& mesh) { return mesh.memory.total(); });
  const Scale traffic = scaleOfLargest(meshes, [](const Estimate& mesh) { return mesh.traffic.total(); });
  for (const Estimate& mesh : meshes) {
    const bool current = mesh.dims == plan.dims;
    const double share = plan.capacity() > 0 ? mesh.memory.total() / plan.capacity() : 0;
    Words title{meshText(plan.names, mesh.dims)};
    if (current) title.emplace_back("in use");
    if (!mesh.cautions.empty()) title.push_back(cautionText(mesh));
    QTreeWidgetItem* row = table.addRow({join(title, "  ·  "), costText(mesh), memory(mesh.memory.total()),
                                         formatExactCount(std::llround(std::min(share, 1e9) * 100)) + "%",
                                         traffic(mesh.traffic.total()), traffic(mesh.traffic.betweenHosts)});
    row->setData(3, kShareRole, share);
    if (plan.fits(mesh) == false) setTone(row, 3, Tone::Error);
    setTone(row, 0, current ? Tone::Accent : mesh.cautions.empty() ? Tone::Text : Tone::Warning);
    if (current) table.setCurrentItem(row);
  }
  if (table.currentItem() == nullptr) table.setCurrentItem(table.topLevelItem(0));
  table.scrollToTop();
}

PlanTable* makeParameterTable() {
  return new PlanTable("Parameters", {"Parameter", ">Count", ">Shape", ">Rule", "Split over", ">Shard", ">Size"});
}

void showParameters(PlanTable& table, const Plan& plan, const QString& filter) {
  constexpr std::size_t kMaxRows = 2'000;
  const Weights& weights = plan.request.model->weights;
  const auto lacksFilter = [&](const ParameterGroup& group) {
    return !qs(group.path).contains(filter, Qt::CaseInsensitive);
  };
  std::vector<ParameterGroup> groups = groupParameters(plan);
  std::erase_if(groups, lacksFilter);
  if (groups.empty()) {
    for (std::size_t index = 0; index < plan.shards.size(); ++index) groups.push_back({weights[index].name, index});
    std::erase_if(groups, lacksFilter);
  }
  table.clear();
  table.setColumnHidden(3, plan.rules.empty());
  for (std::size_t place = 0; place < std::min(groups.size(), kMaxRows); ++place) {
    const ParameterGroup& group = groups[place];
    const Shard& shard = plan.shards[group.first];
    QTreeWidgetItem* row = table.addRow({group.path, std::to_string(group.count), shapeText(weights[group.first].shape),
                                         shard.rule == kNoRule ? std::string(kNotMeasured) : std::to_string(shard.rule),
                                         (shard.leftWhole ? "▲ " : "") + specText(shard.spec), shapeText(shard.shape),
                                         formatBytes(shard.bytes)});
    for (const int column : {1, 2, 3}) setTone(row, column, Tone::Muted);
    if (shard.rule != kNoRule)
      row->setToolTip(3, plainTip(qs(plan.rules[static_cast<std::size_t>(shard.rule)].pattern)));
    if (!shard.leftWhole) continue;
    setTone(row, 4, Tone::Warning);
    row->setToolTip(4, "A dimension that the rule splits is left whole, since the axes do not divide it.");
  }
  if (groups.size() > kMaxRows) {
    setTone(
        table.addRow({std::to_string(groups.size() - kMaxRows) + " more; filter to see them", "", "", "", "", "", ""}),
        0, Tone::Muted);
  }
}

}  // namespace tb::ui
