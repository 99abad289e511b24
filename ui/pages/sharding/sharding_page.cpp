#include "ui/pages/sharding/sharding_page.h"

#include <QLineEdit>
#include <QScrollArea>
#include <array>

#include "core/base/units.h"
#include "core/settings/study/study_edits.h"
#include "core/sharding/candidate_settings.h"
#include "core/targets/sharding_export.h"
#include "ui/pages/sharding/byte_bar.h"
#include "ui/pages/sharding/device_grid.h"
#include "ui/pages/sharding/plan_export_pane.h"
#include "ui/pages/sharding/plan_form.h"
#include "ui/pages/sharding/plan_tables.h"
#include "ui/pages/sharding/rules_pane.h"
#include "ui/state/workspace.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/placeholder.h"
#include "ui/widgets/segments.h"

namespace tb::ui {
namespace {

enum View { kMeshes, kParameters, kRules, kFindings, kExport };
constexpr std::size_t kMaxMeshesListed = 200;

QColor memoryColor(std::size_t part) {
  return part == 3 ? colors().muted : translucent(colors().accent, std::array{1.0, 0.62, 0.32, 1.0, 1.0}.at(part));
}

/// The colour of a part of the traffic: that of the axis which causes most of it.
QColor trafficColor(std::size_t part) {
  return axisColor(std::array{"fsdp", "dp", "tp", "ep", "sp"}.at(part));
}

}  // namespace

ShardingPage::ShardingPage(Workspace& workspace)
    : workspace_(workspace),
      form_(new PlanForm([this] { replan(); }, [this](const auto& key, const auto& value) { setSetting(key, value); })),
      title_(makeTitle()),
      conditions_(makeParagraph({}, Tone::Muted)),
      notice_(new Notice),
      grid_(new DeviceGrid),
      memory_(new ByteBar("Memory of a device", memoryColor)),
      traffic_(new ByteBar("Sent in a step", trafficColor)),
      views_(new Segments("Show", {"Meshes", "Parameters", "Rules", "Findings", "Export"})),
      details_(new QStackedWidget),
      ranking_(makeParagraph({}, Tone::Muted)),
      apply_(makeButton("Use this mesh")),
      meshes_(makeMeshTable()),
      filter_(makeLineEdit("Filter parameters", "Filter by path, such as mlp or q_proj…")),
      parameters_(makeParameterTable()),
      rules_(new RulesPane([this](const Value& rules) { setSetting(keys::sharding::rules, rules); })),
      export_(new PlanExportPane) {
  QScrollArea* side = makeScrolling(form_);
  side->setFixedWidth(fontMetrics().height() * 16);
  side->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  auto* content = new QWidget;
  QHBoxLayout* row = makeRow(content, {}, 0);
  row->addWidget(side);
  row->addWidget(makeScrolling(makeBody()), 1);
  placeholder_ = new Placeholder(content);
  makeColumn(this)->addWidget(placeholder_);

  connect(&workspace.model, &ModelState::changed, this, [this] {
    model_.reset();
    replan();
  });
  connect(&workspace.document, &StudyDocument::changed, this, &ShardingPage::replan);
  connect(&workspace, &Workspace::selectionChanged, this, &ShardingPage::replan);
  connect(&workspace.run, &RunState::finished, this, &ShardingPage::replan);
}

QWidget* ShardingPage::makeBody() {
  auto* findings = new QWidget;
  findings_ = makeColumn(findings, {0, 4, 0, 0}, 6);
  // In the order of View.
  for (QWidget* view :
       std::initializer_list<QWidget*>{makeMeshes(), makeParameters(), rules_, makeScrolling(findings), export_})
    details_->addWidget(view);
  details_->setMinimumHeight(fontMetrics().height() * 10);
  details_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  connect(views_, &Segments::chosen, details_, &QStackedWidget::setCurrentIndex);

  QVBoxLayout* heading = makeColumn(nullptr, {}, 2);
  heading->addWidget(title_);
  heading->addWidget(conditions_);
  auto* body = new QWidget;
  QVBoxLayout* column = makeColumn(body, {16, 16, 24, 8}, 10);
  column->addLayout(heading);
  column->addWidget(notice_);
  column->addWidget(makeOverview());
  column->addWidget(views_);
  column->addWidget(details_, 1);
  return body;
}

QWidget* ShardingPage::makeOverview() {
  QVBoxLayout* devices = makeColumn(nullptr, {}, 6);
  devices->addWidget(makeSectionHeading("Devices"));
  devices->addWidget(grid_, 1);
  QVBoxLayout* bars = makeColumn(nullptr, {}, 12);
  bars->addWidget(memory_);
  bars->addWidget(traffic_);
  bars->addStretch();
  overview_ = new QWidget;
  overview_->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
  QHBoxLayout* row = makeRow(overview_, {0, 4, 0, 0}, 24);
  row->addLayout(devices, 1);
  row->addLayout(bars, 1);
  return overview_;
}

QWidget* ShardingPage::makeMeshes() {
  connect(apply_, &QPushButton::clicked, this, &ShardingPage::applyChosenMesh);
  connect(meshes_, &QTreeWidget::itemActivated, this, &ShardingPage::applyChosenMesh);
  connect(meshes_, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* row) {
    const int place = meshes_->indexOfTopLevelItem(row);
    const bool listed = place >= 0 && plan_->ranking && place < std::ssize(plan_->ranking->best);
    apply_->setEnabled(listed && plan_->ranking->best[static_cast<std::size_t>(place)].dims != plan_->dims);
  });
  QHBoxLayout* top = makeRow(nullptr);
  top->addWidget(ranking_, 1);
  top->addWidget(apply_);
  auto* view = new QWidget;
  QVBoxLayout* column = makeColumn(view);
  column->addLayout(top);
  column->addWidget(meshes_, 1);
  return view;
}

QWidget* ShardingPage::makeParameters() {
  connect(filter_, &QLineEdit::textChanged, this, [this](const QString& text) {
    if (plan_) showParameters(*parameters_, *plan_, text.trimmed());
  });
  auto* view = new QWidget;
  QVBoxLayout* column = makeColumn(view, {}, 2);
  column->addWidget(filter_);
  column->addWidget(parameters_, 1);
  return view;
}

void ShardingPage::showEvent(QShowEvent* /*event*/) {
  replan();
}

void ShardingPage::hideEvent(QHideEvent* /*event*/) {
  rules_->settle();
}

void ShardingPage::setSetting(const std::string& key, const Value& value) {
  const Candidate* candidate = workspace_.selected();
  if (candidate == nullptr) return;
  if (sharding::settingsToPlan(workspace_.study(), *candidate).valueAt(key) == value) return replan();
  workspace_.edit([&, name = candidate->name](const Study& study) {
    return editSetting(study, name, *findField(settingsFields(), key), value);
  });
}

void ShardingPage::applyFix(const Fix& fix) {
  for (const Edit& edit : fix.edits) setSetting(join(edit.path, "."), edit.value);  // a removal's is null
}

void ShardingPage::applyChosenMesh() {
  const int place = meshes_->indexOfTopLevelItem(meshes_->currentItem());
  if (place < 0) return;
  const Value dims = plan_->ranking->best[static_cast<std::size_t>(place)].dims;
  setSetting(keys::sharding::dcn_axis_dims, {});
  setSetting(keys::sharding::axis_dims, dims);
}

bool ShardingPage::explainMissingModel() {
  const ModelState& state = workspace_.model;
  const Study& study = workspace_.study();
  const Action showModel{"Show the model", [this] { emit workspace_.pageWanted(Page::Model); }};
  if (!workspace_.document.parses() || workspace_.selected() == nullptr) {
    placeholder_->showMessage("The study cannot be read", study.blocker ? qs(study.blocker->message) : QString(),
                              {"Show settings", [this] { emit workspace_.pageWanted(Page::Settings); }});
  } else if (state.info() && !state.info()->parameters.empty()) {
    return false;
  } else if (state.isLoading()) {
    placeholder_->showMessage("Loading the model…");
  } else if (state.info()) {
    placeholder_->showMessage("This model shows no parameters", "Open the model that it was made from.");
  } else if (!study.model || state.error()) {
    placeholder_->showMessage("There is no model to shard", state.error() ? state.error()->what() : "", showModel);
  } else if (workspace_.run.isRunning()) {
    placeholder_->showMessage("A run is in progress", "Loading the model now would disturb the timing.");
  } else {
    placeholder_->showMessage("Plan how " + qs(study.model->shortName()) + " is split over devices",
                              study.model->isCode() ? qs("Loading it runs " + study.model->absoluteName() + ".")
                                                    : "No weights are needed, and no GPU.",
                              {"Load model", [this] { workspace_.model.load(workspace_.study()); }});
  }
  return true;
}

sharding::FrameworkChoice ShardingPage::frameworkFor(const Settings& settings) const {
  if (const auto named = form_->framework()) return {*named};
  return sharding::chooseFramework(settings, workspace_.job.isOpen() ? workspace_.job.file().target->name : "");
}

void ShardingPage::replan() {
  planning_.abandon();
  if (!isVisible() || explainMissingModel()) return;
  const Settings settings = sharding::settingsToPlan(workspace_.study(), *workspace_.selected());
  const sharding::FrameworkChoice choice = frameworkFor(settings);
  if (!model_ || model_->framework != choice.framework)
    model_ = std::make_shared<sharding::Model>(sharding::Model::of(*workspace_.model.info(), choice.framework));
  form_->followWorkload(settings, workspace_.study().conditions);
  form_->showSettings(settings, workspace_.document.capabilities());
  placeholder_->showContent();
  const auto fail = [this](const Error& error) {
    title_->setText("No plan yet");
    notice_->set(Tone::Error, error.what(), qs(error.remedy()));
    for (QWidget* stale : std::initializer_list<QWidget*>{conditions_, overview_, details_}) stale->setEnabled(false);
  };
  try {
    sharding::Request request = form_->request(model_, settings, workspace_.study().conditions);
    request.mostMeshes = kMaxMeshesListed;
    request.frameworkReason = choice.reason;
    planning_.start(
        [this, request](const std::stop_token& stop, const BackgroundTask::Post& post) {
          post([this, plan = std::make_shared<sharding::Plan>(sharding::makePlan(request, stop))] {
            plan_ = plan;
            showPlan();
          });
        },
        [fail](const Error* error) {
          if (error != nullptr) fail(*error);
        });
  } catch (const Error& error) {
    fail(error);
  }
}

void ShardingPage::showPlan() {
  const sharding::Plan& plan = *plan_;
  for (QWidget* part : std::initializer_list<QWidget*>{conditions_, overview_, details_}) part->setEnabled(true);
  title_->setText(plan.estimate       ? qs(sharding::verdictText(plan))
                  : plan.dims.empty() ? "This is not a valid mesh"
                                      : "These rules cannot be applied");
  conditions_->setText(qs(sharding::conditionsText(plan) + "\n" + sharding::frameworkText(plan)));
  const bool hasRules = plan.framework() == sharding::Framework::EasyDeL;
  if (!hasRules && views_->current() == kRules) showView(kMeshes);
  views_->setOffered(kRules, hasRules);
  form_->showPlan(plan);
  grid_->display(plan.names, plan.dims, plan.hostsAlong);
  overview_->setVisible(!plan.dims.empty());
  for (ByteBar* bar : {memory_, traffic_}) bar->setVisible(plan.estimate.has_value());
  if (const auto& estimate = plan.estimate) {
    memory_->display(partsOf(estimate->memory), plan.capacity(), "hatched is estimated");
    const sharding::Traffic& sent = estimate->traffic;
    traffic_->display(partsOf(sent), 0,
                      sent.total() > 0
                          ? qs(formatBytes(sent.total()) + ", estimated") +
                                QString("; %1% between hosts").arg(100 * sent.betweenHosts / sent.total(), 0, 'f', 0)
                          : "nothing");
  }
  ranking_->setText(qs(sharding::rankingText(plan)));
  apply_->setEnabled(false);
  showMeshes(*meshes_, plan);
  showParameters(*parameters_, plan, filter_->text().trimmed());
  rules_->display(plan);
  export_->display(plan_, workspace_.study().model ? loadableName(*workspace_.study().model) : "");
  showFindings();
}

void ShardingPage::showView(int view) {
  views_->setCurrent(view);
  details_->setCurrentIndex(view);
}

void ShardingPage::showFinding(Notice& notice, const Diagnostic& finding, bool alone) {
  std::vector<Action> actions;
  if (finding.fix) actions.push_back({qs(finding.fix->title), [this, fix = *finding.fix] { applyFix(fix); }});
  if (!alone) {
    actions.push_back({QString("%1 more").arg(plan_->diagnostics.size() - 1), [this] { showView(kFindings); }});
  }
  notice.set(finding.severity == Severity::Error ? Tone::Error : Tone::Warning, qs(finding.message), {}, actions);
}

void ShardingPage::showFindings() {
  const Diagnostics& found = plan_->diagnostics;
  found.empty() ? notice_->set(Tone::Muted, {}) : showFinding(*notice_, found.front(), found.size() == 1);
  views_->setText(kFindings, found.empty() ? "Findings" : QString("Findings %1").arg(found.size()));
  clearLayout(findings_);
  for (const Diagnostic& finding : found) {
    auto* notice = new Notice(Notice::Look::Plain);
    findings_->addWidget(notice);
    showFinding(*notice, finding, true);
  }
  if (found.empty())
    findings_->addWidget(makeParagraph(plan_->rules.empty() ? "Nothing stands in the way of this mesh."
                                                            : "Every rule applies, and every split is even.",
                                       Tone::Muted));
  findings_->addStretch();
}

}  // namespace tb::ui
