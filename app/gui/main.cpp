#include <QApplication>
#include <QCommandLineParser>
#include <QSettings>
#include <QTimer>

#include "core/base/installation.h"
#include "profiling/host/local/local_machine.h"
#include "profiling/host/machines.h"
#include "ui/base/strings.h"
#include "ui/shell/main_window.h"
#include "ui/theme/theme.h"

int main(int count, char** words) {
  using namespace tb::ui;
  QApplication application(count, words);
  QApplication::setOrganizationName("tunebench");
  QApplication::setApplicationName("tunebench");
  QApplication::setDesktopFileName("tunebench");
  QApplication::setApplicationVersion(qs(tb::version()));

  QCommandLineParser parser;
  parser.setApplicationDescription("The tunebench window.");
  parser.addHelpOption();
  parser.addVersionOption();
  parser.addOption({"example", "Open the bundled example."});
  parser.addOption({"python", "The interpreter that runs models.", "path"});
  parser.addPositionalArgument("file", "A study, model, settings file, result or trace.", "[file]");
  parser.process(application);

  Theme::instance().setMode(static_cast<Theme::Mode>(std::clamp(QSettings().value("theme").toInt(), 0, 2)));
  const tb::LocalMachine machine(parser.value("python").toStdString());
  Workspace workspace(machine, [](const tb::Placement& placement) {
    return tb::makeMachine(placement, tb::ChildProcess::Terminal::None);
  });
  // Under a style sheet, a widget is styled again each time that it, or one above it, gets a parent.
  const QString styleSheet = application.styleSheet();
  application.setStyleSheet({});
  MainWindow window(workspace);
  application.setStyleSheet(styleSheet);
  if (parser.isSet("example")) workspace.openExample();
  if (!parser.positionalArguments().isEmpty()) workspace.open(parser.positionalArguments().front().toStdString());
  window.show();
  QTimer::singleShot(0, &workspace, &Workspace::probe);
  return QApplication::exec();
}
