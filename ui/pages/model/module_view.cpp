#include "ui/pages/model/module_view.h"

#include <QHeaderView>
#include <QKeyEvent>
#include <QMenu>

#include "core/base/units.h"
#include "core/measure/findings/entry_findings.h"
#include "core/settings/sections/module_entries.h"
#include "core/settings/study/study_edits.h"
#include "core/trace/analysis/module_shares.h"
#include "core/trace/import/read_trace.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

enum TreeColumn { kName, kType, kParameters, kTrainable, kSize, kShare, kStep, kEntry };
constexpr int kRowsToOpenWith = 26;

void showShare(QTreeWidgetItem& item, int column, std::optional<double> share) {
  item.setText(column, share ? QString::number(*share * 100, 'f', 1) + "%" : "");
  item.setData(column, kShareRole, share ? QVariant(*share) : QVariant());
  item.setData(column, Qt::TextAlignmentRole, Qt::AlignRight);
}

QTreeWidgetItem* makeItem(const ModuleInfo& module, std::int64_t allParameters) {
  auto* item = new QTreeWidgetItem({qs(module.name), qs(module.type)});
  item->setData(kType, kToneRole, static_cast<int>(Tone::Muted));
  if (module.parameterCount == 0) return item;
  const double share = static_cast<double>(module.parameterCount) / static_cast<double>(allParameters);
  item->setText(kParameters, qs(formatExactCount(module.parameterCount)));
  if (module.trainableParameterCount > 0)
    item->setText(kTrainable, qs(formatExactCount(module.trainableParameterCount)));
  item->setText(kSize, qs(formatBytes(static_cast<double>(module.parameterBytes))));
  showShare(*item, kShare, share);
  for (const int column : {kParameters, kTrainable, kSize})
    item->setData(column, Qt::TextAlignmentRole, Qt::AlignRight);
  return item;
}

/// Opens the largest branches, and the first of a row of equal layers, until the page is about full.
void expandLargest(QTreeWidget& tree) {
  std::vector<QTreeWidgetItem*> closed;
  closed.reserve(static_cast<std::size_t>(tree.topLevelItemCount()));
  for (int row = 0; row < tree.topLevelItemCount(); ++row) closed.push_back(tree.topLevelItem(row));
  for (auto shown = std::ssize(closed); !closed.empty() && shown < kRowsToOpenWith;) {
    const auto largest = std::ranges::max_element(
        closed, {}, [](QTreeWidgetItem* item) { return item->data(kShare, kShareRole).toDouble(); });
    QTreeWidgetItem* item = *largest;
    closed.erase(largest);
    item->setExpanded(true);
    shown += item->childCount();
    for (int row = 0; row < item->childCount(); ++row) {
      if (row == 0 || item->child(row)->text(kType) != item->child(row - 1)->text(kType))
        closed.push_back(item->child(row));
    }
  }
}

struct Choice {
  const char* title;
  Value::Map changes;
};

/// The entries that would make a module differ from the model.
std::vector<Choice> choicesFor(const Settings& settings, const Conditions& conditions) {
  std::vector<Choice> choices;
  Value::Map wide;
  for (const std::string& key : Words{keys::precision::autocast, keys::precision::weights}) {
    if (settings.isChangedAt(key)) wide.emplace_back(key, Value());
  }
  choices.push_back(wide.empty() ? Choice{"Autocast to bfloat16", {{keys::precision::autocast, "bfloat16"}}}
                                 : Choice{"Keep the precision as loaded", wide});
  choices.push_back(
      {settings.compiles() ? "Do not compile" : "Compile", {{keys::compile::enabled, !settings.compiles()}}});
  if (conditions.training()) {
    const bool recomputes = settings.get(keys::training::activation_checkpointing);
    choices.push_back(
        {recomputes ? "Do not checkpoint" : "Checkpoint", {{keys::training::activation_checkpointing, !recomputes}}});
  } else {
    const bool quantized = settings.isChanged(keys::precision::quantization);
    choices.push_back({quantized ? "Do not quantize" : "Quantize to int8",
                       {{keys::precision::quantization, quantized ? "none" : "int8wo"}}});
  }
  return choices;
}

}  // namespace

ModuleView::ModuleView(Workspace& workspace) : workspace_(workspace) {
  setAccessibleName("Modules");
  setHeaderLabels({"Module", "Type", "Parameters", "Trainable", "Size", "Share", "Of a step", "Settings"});
  headerItem()->setToolTip(kStep,
                           "From the trace of an uncompiled candidate. On a CPU it counts the forward pass only.");
  headerItem()->setToolTip(kEntry, "The selected candidate's settings for this module. Click one to change it.");
  setItemDelegate(new CellDelegate(this));
  setUniformRowHeights(true);
  setIndentation(14);
  header()->setStretchLastSection(false);
  header()->setSectionResizeMode(kName, QHeaderView::Stretch);
  header()->resizeSection(kType, fontMetrics().height() * 6);
  for (const int column : {kParameters, kTrainable, kSize}) {
    header()->setSectionResizeMode(column, QHeaderView::ResizeToContents);
    headerItem()->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
  }
  for (const int column : {kShare, kStep}) header()->resizeSection(column, 130);
  header()->resizeSection(kEntry, fontMetrics().height() * 6);
  setColumnHidden(kStep, true);
  connect(this, &QTreeWidget::itemClicked, this, [this](QTreeWidgetItem* item, int column) {
    if (column == kEntry) offerEntries(item);
  });
  connect(&workspace.document, &StudyDocument::changed, this, &ModuleView::showEntries);
  connect(&workspace, &Workspace::selectionChanged, this, &ModuleView::showEntries);
  connect(&workspace, &Workspace::selectionChanged, this, &ModuleView::loadShares);
  connect(&workspace.run, &RunState::resultChanged, this, &ModuleView::loadShares);
}

void ModuleView::display(const ModelInfo& info, bool isPartlyTrained) {
  clear();
  items_.clear();
  modules_ = ModuleTree(info);
  for (const ModuleTree::Node& node : modules_.nodes()) {
    ModuleInfo module = info.modules[items_.size()];
    if (node.parent < 0) module.name = node.path;
    QTreeWidgetItem* parent = node.parent < 0 ? nullptr : items_[static_cast<std::size_t>(node.parent)];
    items_.push_back(node.path.empty() ? nullptr : makeItem(module, info.parameterCount));
    if (items_.back() != nullptr) (parent != nullptr ? parent : invisibleRootItem())->addChild(items_.back());
  }
  setColumnHidden(kTrainable, !isPartlyTrained);
  setColumnHidden(kEntry, info.task == "weights");
  expandLargest(*this);
  showEntries();
  loadShares();
  showShares();
}

void ModuleView::resizeEvent(QResizeEvent* event) {
  QTreeWidget::resizeEvent(event);
  hideSpareColumns();
}

void ModuleView::keyPressEvent(QKeyEvent* event) {
  const bool opens = event->key() == Qt::Key_Return || event->key() == Qt::Key_Menu;
  opens&& currentItem() != nullptr ? offerEntries(currentItem()) : QTreeWidget::keyPressEvent(event);
}

/// Where the names need the room more, hides the columns that follow from the parameter count.
void ModuleView::hideSpareColumns() {
  const int lines =
      width() / fontMetrics().height() - (isColumnHidden(kStep) ? 0 : 8) - (isColumnHidden(kTrainable) ? 0 : 6);
  setColumnHidden(kSize, lines < 46);
  setColumnHidden(kShare, lines < 38);
}

void ModuleView::showEntries() {
  std::vector<Words> texts(items_.size());
  const Candidate* candidate = workspace_.selected();
  for (const ModuleEntry& entry : moduleEntries(candidate != nullptr ? candidate->settings : Settings())) {
    for (const std::size_t index : modules_.matching(entry.pattern)) texts[index].push_back(describeEntry(entry.own));
  }
  for (std::size_t index = 0; index < items_.size(); ++index) {
    if (items_[index] == nullptr) continue;
    const QString text = qs(join(texts[index], ", "));
    items_[index]->setText(kEntry, text.isEmpty() ? "+" : text);
    items_[index]->setToolTip(kEntry, text.isEmpty() ? "Give this module settings of its own" : plainTip(text));
    items_[index]->setData(kEntry, kToneRole, static_cast<int>(text.isEmpty() ? Tone::Muted : Tone::Accent));
  }
}

void ModuleView::loadShares() {
  fs::path wanted;
  const RunResult* result = workspace_.run.result();
  if (result != nullptr && !items_.empty() && !workspace_.run.isRunning() &&
      !workspace_.run.measuredOtherWork(workspace_.study())) {
    // Compiled code has no ranges for its modules.
    for (const std::string& name :
         {result->baseline, workspace_.selected() != nullptr ? workspace_.selected()->name : ""}) {
      const CandidateResult* one = result->find(name);
      if (one == nullptr || one->graphs || one->settings.isChanged(keys::runtime)) continue;
      wanted = workspace_.run.folder().member(one->trace).value_or(wanted);
    }
  }
  if (wanted == trace_) return;
  trace_ = wanted;
  shares_.clear();
  loading_.abandon();
  showShares();
  if (wanted.empty()) return;
  loading_.start(
      [this, wanted](const std::stop_token& stop, const BackgroundTask::Post& post) {
        post([this, shares = moduleShares(readTrace(wanted, stop))] { shares_ = shares; });
      },
      [this](const Error* /*error*/) { showShares(); });  // the Timeline page reports a trace that cannot be read
}

void ModuleView::showShares() {
  const std::vector<ModuleTree::Node>& nodes = modules_.nodes();
  std::vector<std::optional<double>> inside(nodes.size());  // for a module without a range, such as a list
  for (std::size_t index = nodes.size(); index-- > 0;) {
    const auto own = shares_.find(nodes[index].path);
    const auto share = own != shares_.end() ? own->second : inside[index];
    if (items_[index] != nullptr) showShare(*items_[index], kStep, share);
    if (!share || nodes[index].parent < 0) continue;
    auto& sum = inside[static_cast<std::size_t>(nodes[index].parent)];
    sum = sum.value_or(0) + *share;
  }
  setColumnHidden(kStep, shares_.empty());
  hideSpareColumns();
}

void ModuleView::offerEntries(QTreeWidgetItem* item) {
  if (workspace_.selected() == nullptr || !workspace_.document.parses()) return;
  const auto index = static_cast<std::size_t>(std::ranges::find(items_, item) - items_.begin());
  const ModuleTree::Node& node = modules_.nodes()[index];
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  menu->addAction(plainCaption(qs(elided(node.pattern, 60) + ", in " + elided(workspace_.selected()->name, 30))))
      ->setEnabled(false);
  addChoices(*menu, node.pattern);
  if (const std::string only = literalPattern(node.path); only != node.pattern)
    addChoices(*menu->addMenu(plainCaption(qs("Only " + elided(node.path, 60)))), only);
  for (const ModuleEntry& entry : moduleEntries(workspace_.selected()->settings)) {
    if (std::ranges::count(modules_.matching(entry.pattern), index) == 0) continue;
    menu->addAction(plainCaption(qs("Remove the entry " + elided(entry.pattern, 60))), this,
                    [this, name = workspace_.selected()->name, pattern = entry.pattern] {
                      workspace_.edit([&](const Study& study) { return editModuleEntry(study, name, pattern, {}); });
                    });
  }
  menu->popup(viewport()->mapToGlobal(visualRect(indexFromItem(item, kEntry)).bottomLeft()));
}

void ModuleView::addChoices(QMenu& menu, const std::string& pattern) {
  for (const Choice& choice : choicesFor(workspace_.selected()->settings, workspace_.study().conditions)) {
    menu.addAction(choice.title, this, [this, name = workspace_.selected()->name, pattern, changes = choice.changes] {
      workspace_.edit([&](const Study& study) { return editModuleEntry(study, name, pattern, changes); });
    });
  }
}

}  // namespace tb::ui
