#include <QActionGroup>
#include <QMenuBar>
#include <QMessageBox>
#include <QSettings>
#include <QTabBar>
#include <QTextDocument>

#include "core/base/installation.h"
#include "ui/base/strings.h"
#include "ui/pages/timeline/timeline_page.h"
#include "ui/shell/candidate_list.h"
#include "ui/shell/command_palette.h"
#include "ui/shell/drawer.h"
#include "ui/shell/file_actions.h"
#include "ui/shell/main_window.h"
#include "ui/shell/run_menu.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr const char* kAbout = R"(<h3>tunebench %1</h3>
<p>Finds the PyTorch configuration to ship.</p>
<p>The source is under the MIT licence. This program links QCustomPlot, so as a whole it is distributed under the GPL,
version 3, with no warranty.</p>
<table cellspacing="4">
<tr><td>QCustomPlot</td><td>GPL 3 or later</td></tr>
<tr><td>Qt, Nettle</td><td>LGPL 3</td></tr>
<tr><td>simdjson</td><td>Apache 2.0</td></tr>
<tr><td>ISA-L, PCRE2</td><td>BSD, three clauses</td></tr>
<tr><td>LibYAML, fmt, nlohmann/json &nbsp;</td><td>MIT</td></tr>
<tr><td>SQLite</td><td>Public domain</td></tr>
</table>)";

}  // namespace

void MainWindow::makeMenus(QAction* run, QAction* stop) {
  makeFileMenu();

  QMenu& edit = *menuBar()->addMenu("&Edit");
  const QTextDocument* text = workspace_.document.textDocument();
  QAction* undo = edit.addAction("&Undo", QKeySequence::Undo, &workspace_.document, &StudyDocument::undo);
  QAction* redo = edit.addAction("&Redo", QKeySequence::Redo, &workspace_.document, &StudyDocument::redo);
  for (QAction* action : {undo, redo}) action->setEnabled(false);
  connect(text, &QTextDocument::undoAvailable, undo, &QAction::setEnabled);
  connect(text, &QTextDocument::redoAvailable, redo, &QAction::setEnabled);
  edit.addSeparator();
  edit.addActions(candidates_->actions());
  edit.addSeparator();
  edit.addAction("&Next problem", Qt::Key_F8, drawer_, &Drawer::goToNextProblem);

  run->setShortcut(QKeySequence("Ctrl+R"));
  stop->setShortcut(QKeySequence("Ctrl+."));
  connect(run, &QAction::triggered, this, [this] {
    finishTyping();
    workspace_.startRun();
  });
  connect(stop, &QAction::triggered, &workspace_.run, &RunState::stop);
  QMenu& runs = *menuBar()->addMenu("&Run");
  runs.addAction(run);
  QAction* tune = runs.addAction("&Tune…", QKeySequence("Ctrl+T"), this, [this] {
    finishTyping();
    askToTune(workspace_, this);
  });
  tune->setEnabled(run->isEnabled());
  connect(run, &QAction::enabledChanged, tune, &QAction::setEnabled);
  runs.addAction(stop);
  runs.addSeparator();
  addResultActions(runs, workspace_);

  makeViewMenu();

  QMenu& help = *menuBar()->addMenu("&Help");
  help.addAction("Timeline &keys", timeline_, &TimelinePage::showKeys);
  help.addAction("&About tunebench", this,
                 [this] { QMessageBox::about(this, "About tunebench", QString(kAbout).arg(qs(version()))); });
}

void MainWindow::makeFileMenu() {
  QMenu& file = *menuBar()->addMenu("&File");
  file.addAction("&Open…", QKeySequence::Open, files_, &FileActions::chooseFile);
  file.addAction("Open &model…", QKeySequence("Ctrl+Shift+O"), files_, &FileActions::chooseModel);
  file.addAction("Open &folder…", files_, &FileActions::chooseFolder);
  file.addAction("Open &trace…", files_, &FileActions::chooseTrace);
  file.addAction("Open the e&xample", files_, &FileActions::openExample);
  QMenu* recent = file.addMenu("Open &recent");
  const auto listRecent = [this, recent] {
    recent->clear();
    for (const QString& argument : FileActions::recent())
      recent->addAction(plainCaption(argument), this, [this, argument] { files_->open(argument); });
    recent->setEnabled(!recent->isEmpty());
  };
  // Queued, since one of its own actions may be the cause.
  connect(files_, &FileActions::recentChanged, recent, listRecent, Qt::QueuedConnection);
  listRecent();
  file.addSeparator();
  const auto saving = [this](bool (FileActions::*save)()) {
    return [this, save] {
      finishTyping();
      (files_->*save)();
    };
  };
  const QList<QAction*> needStudy{
      file.addAction("&Save study", QKeySequence::Save, this, saving(&FileActions::save)),
      file.addAction("Save study &as…", QKeySequence("Ctrl+Shift+S"), this, saving(&FileActions::saveAs)),
      file.addAction("&Export…", QKeySequence("Ctrl+E"), this, [this] { showPage(Page::Export); })};
  const auto enable = [this, needStudy] {
    for (QAction* action : needStudy) action->setEnabled(workspace_.document.isOpen());
  };
  connect(&workspace_, &Workspace::opened, this, enable);
  enable();
  file.addSeparator();
  file.addAction("&Quit", QKeySequence("Ctrl+Q"), this, &QWidget::close);
}

void MainWindow::makeViewMenu() {
  QMenu& view = *menuBar()->addMenu("&View");
  view.addAction("Find a &command…", QKeySequence("Ctrl+Shift+P"), this, [this] { showCommandPalette(*this); });
  view.addSeparator();
  for (int index = 0; index < tabs_->count(); ++index) {
    view.addAction(tabs_->tabText(index), QKeySequence(QString("Ctrl+%1").arg(index + 1)), this,
                   [this, index] { showPage(static_cast<Page>(index)); });
  }
  view.addSeparator();
  view.addAction("Show or hide the &drawer", QKeySequence("Ctrl+J"), this, &MainWindow::toggleDrawer);
  QMenu& themes = *view.addMenu("&Theme");
  auto* group = new QActionGroup(this);
  for (const auto& choice : {std::pair("&System", Theme::Mode::System), std::pair("&Light", Theme::Mode::Light),
                             std::pair("&Dark", Theme::Mode::Dark)}) {
    QAction* action = themes.addAction(choice.first, this, [mode = choice.second] {
      Theme::instance().setMode(mode);
      QSettings().setValue("theme", static_cast<int>(mode));
    });
    action->setCheckable(true);
    action->setChecked(Theme::instance().mode() == choice.second);
    group->addAction(action);
  }
}

}  // namespace tb::ui
