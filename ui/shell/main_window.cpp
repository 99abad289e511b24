#include "ui/shell/main_window.h"

#include <QApplication>
#include <QCloseEvent>
#include <QLineEdit>
#include <QMimeData>
#include <QSettings>
#include <QSplitter>
#include <QStackedWidget>
#include <QTabBar>
#include <QTextDocument>

#include "ui/pages/compare/compare_page.h"
#include "ui/pages/diagnostics/diagnostics_page.h"
#include "ui/pages/export/export_page.h"
#include "ui/pages/kernels/kernels_page.h"
#include "ui/pages/model/model_page.h"
#include "ui/pages/settings/settings_page.h"
#include "ui/pages/sharding/sharding_page.h"
#include "ui/pages/start/start_page.h"
#include "ui/pages/timeline/timeline_page.h"
#include "ui/shell/candidate_list.h"
#include "ui/shell/disk_banner.h"
#include "ui/shell/drawer.h"
#include "ui/shell/file_actions.h"
#include "ui/shell/recovery_banner.h"
#include "ui/shell/run_bar.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

QSplitter* makeSplitter(Qt::Orientation orientation, QWidget* first, QWidget* second, int stretching) {
  auto* splitter = new QSplitter(orientation);
  splitter->setHandleWidth(1);
  splitter->setChildrenCollapsible(false);
  splitter->addWidget(first);
  splitter->addWidget(second);
  splitter->setStretchFactor(stretching, 1);
  return splitter;
}

/// A banner for the run's notices, which are too long for the status bar.
Notice* makeRunNotice(RunState& run) {
  auto* notice = new Notice(Notice::Look::Banner);
  QObject::connect(&run, &RunState::progressed, notice, [&run, notice] {
    const QString message = run.isRunning() ? qs(run.notice()) : QString();
    if (message != notice->message()) notice->set(Tone::Muted, message);
  });
  return notice;
}

}  // namespace

MainWindow::MainWindow(Workspace& workspace)
    : workspace_(workspace),
      files_(new FileActions(workspace, this)),
      problem_(new Notice(Notice::Look::Banner)),
      candidates_(new CandidateList(workspace)),
      drawer_(new Drawer(workspace)),
      timeline_(new TimelinePage(workspace)),
      tabs_(new QTabBar),
      pages_(new QStackedWidget),
      body_(new QStackedWidget) {
  setWindowIcon(icon("tunebench"));
  setAcceptDrops(true);
  auto* run = new QAction("&Run all", this);
  auto* stop = new QAction("&Stop", this);
  auto* start = new StartPage(workspace);
  start->setRecent(FileActions::recent());
  connect(files_, &FileActions::recentChanged, start, &StartPage::setRecent);
  connect(start, &StartPage::fileWanted, files_, &FileActions::chooseFile);
  connect(start, &StartPage::traceWanted, files_, &FileActions::chooseTrace);
  body_->addWidget(start);
  body_->addWidget(makeWorkbench(run, stop));

  auto* central = new QWidget;
  QVBoxLayout* column = makeColumn(central);
  column->addWidget(problem_);
  column->addWidget(new RecoveryBanner(workspace, *files_));
  column->addWidget(new DiskBanner(workspace.document));
  column->addWidget(new DiskBanner(workspace.job));
  column->addWidget(body_, 1);
  column->addWidget(makeRunNotice(workspace.run));  // below, so that Stop does not move
  setCentralWidget(central);
  setStatusBar(makeStatusBar(workspace));
  makeMenus(run, stop);

  connect(&workspace, &Workspace::pageWanted, this, &MainWindow::showPage);
  connect(&workspace, &Workspace::logWanted, drawer_, &QWidget::show);
  connect(timeline_, &TimelinePage::drawerWanted, this, &MainWindow::toggleDrawer);
  drawer_->onFilled = [this](int lines) { fitDrawer(lines); };
  connect(&workspace, &Workspace::problem, this, [this](const Error& error) {
    problem_->set(Tone::Error, error.what(), qs(error.remedy()),
                  {{"Dismiss", [this] { problem_->set(Tone::Muted, {}); }}});
  });
  connect(&workspace, &Workspace::consentWanted, this,
          [this](const QString& command, const std::function<void()>& goOn) {
            problem_->set(Tone::Warning, "This result's command would run with your privileges:", command,
                          {{"Run this command", goOn}, {"Cancel", [this] { problem_->set(Tone::Muted, {}); }}});
          });
  connect(&workspace, &Workspace::pageWanted, this, [this] { problem_->set(Tone::Muted, {}); });
  connect(&workspace, &Workspace::opened, this, &MainWindow::followWorkspace);
  connect(&workspace.document, &StudyDocument::changed, this, &MainWindow::followWorkspace);
  connect(workspace.document.textDocument(), &QTextDocument::modificationChanged, this, &QWidget::setWindowModified);
  followWorkspace();

  const QSettings saved;
  if (!restoreGeometry(saved.value("geometry").toByteArray()))
    resize(QSize(1440, 900).boundedTo(screen()->availableSize()));
  if (!across_->restoreState(saved.value("across").toByteArray())) across_->setSizes({240, 1200});
  drawerWasSized_ = down_->restoreState(saved.value("drawer").toByteArray());
  if (!drawerWasSized_) down_->setSizes({800, 1});
  connect(down_, &QSplitter::splitterMoved, this, [this] { drawerWasSized_ = true; });
}

QWidget* MainWindow::makeWorkbench(QAction* run, QAction* stop) {
  across_ = makeSplitter(Qt::Horizontal, candidates_, makePages(), 1);
  down_ = makeSplitter(Qt::Vertical, across_, drawer_, 0);
  auto* workbench = new QWidget;
  QVBoxLayout* column = makeColumn(workbench);
  column->addWidget(makeRunBar(workspace_, run, stop));
  column->addWidget(down_, 1);
  return workbench;
}

QWidget* MainWindow::makePages() {
  // In the order of Page.
  const std::pair<const char*, QWidget*> pages[] = {
      {"Model", new ModelPage(workspace_)},       {"Settings", new SettingsPage(workspace_)},
      {"Compare", new ComparePage(workspace_)},   {"Timeline", timeline_},
      {"Kernels", new KernelsPage(workspace_)},   {"Diagnostics", new DiagnosticsPage(workspace_)},
      {"Sharding", new ShardingPage(workspace_)}, {"Export", new ExportPage(workspace_)}};
  for (const auto& [title, page] : pages) {
    tabs_->addTab(title);
    page->setObjectName(QString(title) + " page");
    pages_->addWidget(page);
  }
  tabs_->setObjectName("Pages");
  tabs_->setExpanding(false);
  tabs_->setUsesScrollButtons(false);
  tabs_->setFocusPolicy(Qt::TabFocus);
  connect(tabs_, &QTabBar::currentChanged, this, [this](int index) {
    pages_->setCurrentIndex(index);
    if (!tabs_->hasFocus()) pages_->currentWidget()->setFocus();
  });

  auto* body = new QWidget;
  body->setObjectName("body");
  QHBoxLayout* top = makeRow(nullptr, {14, 0, 0, 0});
  top->addWidget(tabs_);
  top->addStretch();
  QVBoxLayout* column = makeColumn(body);
  column->addLayout(top);
  column->addWidget(makeRule());
  column->addWidget(pages_, 1);
  return body;
}

void MainWindow::showPage(Page page) {
  if (tabs_->isTabVisible(static_cast<int>(page))) tabs_->setCurrentIndex(static_cast<int>(page));
}

Page MainWindow::page() const {
  return static_cast<Page>(tabs_->currentIndex());
}

void MainWindow::followWorkspace() {
  const bool hasStudy = workspace_.document.isOpen();
  body_->setCurrentIndex(workspace_.isEmpty() ? 0 : 1);
  candidates_->setVisible(hasStudy);
  for (const Page page :
       {Page::Model, Page::Settings, Page::Compare, Page::Diagnostics, Page::Sharding, Page::Export}) {
    // In Qt 6.4, setting what a tab already has cancels the layout that an earlier change asked for.
    const auto index = static_cast<int>(page);
    if (tabs_->isTabVisible(index) != hasStudy) tabs_->setTabVisible(index, hasStudy);
  }
  tabs_->updateGeometry();
  setWindowTitle(workspace_.isEmpty() ? "tunebench[*]" : qs(workspace_.name()) + "[*] – tunebench");
}

void MainWindow::toggleDrawer() {
  drawer_->setVisible(drawer_->isHidden());
}

/// The drawer follows what it has to show, until the user gives it a height.
void MainWindow::fitDrawer(int lines) {
  if (drawerWasSized_ || !down_->isVisible()) return;
  const int wanted = std::clamp(fontMetrics().height() * (lines + 2), 1, std::max(1, down_->height() / 3));
  const int height = std::max(wanted, drawer_->minimumSizeHint().height());
  down_->setSizes({down_->height() - down_->handleWidth() - height, height});
}

void MainWindow::finishTyping() {
  if (auto* field = qobject_cast<QLineEdit*>(QApplication::focusWidget())) field->clearFocus();
}

void MainWindow::closeEvent(QCloseEvent* event) {
  finishTyping();
  event->setAccepted(files_->mayLeaveStudy());
  QSettings saved;
  saved.setValue("geometry", saveGeometry());
  if (!workspace_.document.isOpen()) return;  // the splitters have not been laid out
  saved.setValue("across", across_->saveState());
  if (drawerWasSized_) saved.setValue("drawer", down_->saveState());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  const QList<QUrl> urls = event->mimeData()->urls();
  event->setAccepted(urls.size() == 1 && urls.front().isLocalFile());
}

void MainWindow::dropEvent(QDropEvent* event) {
  files_->open(event->mimeData()->urls().value(0).toLocalFile());
}

}  // namespace tb::ui
