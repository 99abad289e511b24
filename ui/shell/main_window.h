#pragma once

#include <QMainWindow>

#include "ui/state/workspace.h"

class QSplitter;
class QStackedWidget;
class QTabBar;

namespace tb::ui {

class CandidateList;
class Drawer;
class FileActions;
class Notice;
class TimelinePage;

class MainWindow : public QMainWindow {
 public:
  /// The workspace must outlive the window.
  explicit MainWindow(Workspace& workspace);

  void showPage(Page page);
  Page page() const;

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  QWidget* makeWorkbench(QAction* run, QAction* stop);
  QWidget* makePages();
  void makeMenus(QAction* run, QAction* stop);
  void makeFileMenu();
  void makeViewMenu();
  void followWorkspace();
  void toggleDrawer();
  void fitDrawer(int lines);
  /// Commits the field that is being edited, before a shortcut acts on the study.
  void finishTyping();

  Workspace& workspace_;
  FileActions* files_;
  Notice* problem_;
  CandidateList* candidates_;
  Drawer* drawer_;
  TimelinePage* timeline_;
  QTabBar* tabs_;
  QStackedWidget* pages_;
  QStackedWidget* body_;
  QSplitter* across_;
  QSplitter* down_;
  bool drawerWasSized_ = false;
};

}  // namespace tb::ui
