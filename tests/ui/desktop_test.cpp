#include <QAbstractItemView>
#include <QAccessible>
#include <QApplication>
#include <QComboBox>
#include <QTabBar>

#include "tests/support/window_driver.h"
#include "ui/shell/file_actions.h"

namespace tb::ui {
namespace {

const std::string kStudy = "model: net.py\nbaseline: first\ncandidates:\n  first: {}\n";

fs::path openStudy(WindowDriver& driver, const char* name = "study.yaml") {
  driver.scratch.write("net.py", "");
  fs::path file = driver.scratch.write(name, kStudy);
  driver.workspace.open(file.string());
  return file;
}

void runCommand(WindowDriver& driver, const QString& typed) {
  driver.press(Qt::Key_P, Qt::ControlModifier | Qt::ShiftModifier);
  driver.enter("Command", typed);
  QCoreApplication::processEvents();
  driver.window.activateWindow();
  WindowDriver::require(QTest::qWaitForWindowActive(&driver.window), "the window after the palette");
}

QStringList namelessControls(const QWidget& window) {
  QStringList nameless;
  for (QWidget* widget : window.findChildren<QWidget*>()) {
    const bool isControl = qobject_cast<QAbstractButton*>(widget) || qobject_cast<QComboBox*>(widget) ||
                           qobject_cast<QLineEdit*>(widget) || qobject_cast<QPlainTextEdit*>(widget) ||
                           qobject_cast<QAbstractItemView*>(widget);
    const bool isPartOfAnother = widget->inherits("QHeaderView") || widget->objectName().startsWith("qt_") ||
                                 qobject_cast<QComboBox*>(widget->parent()) ||
                                 qobject_cast<QLineEdit*>(widget->parent());
    if (!isControl || isPartOfAnother || !widget->isVisible() || widget->focusPolicy() == Qt::NoFocus) continue;
    if (QAccessible::queryAccessibleInterface(widget)->text(QAccessible::Name).isEmpty())
      nameless
          << QString("%1 in %2").arg(widget->metaObject()->className(), widget->parent()->metaObject()->className());
  }
  return nameless;
}

QStringList drafts() {
  return QDir(QString::fromStdString(dataFolder() / "drafts")).entryList({"*.json"});
}

}  // namespace

class DesktopTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() { WindowDriver::setUpApplication(); }

  void thePaletteRunsACommandAndOffersRecentFiles() {
    WindowDriver driver;
    driver.scratch.write("net.py", "");
    const fs::path file = driver.scratch.write("R&D.yaml", kStudy);
    driver.window.findChild<FileActions*>()->open(QString::fromStdString(file));
    runCommand(driver, "theme dark");
    QCOMPARE(Theme::instance().mode(), Theme::Mode::Dark);
    openStudy(driver);
    runCommand(driver, "recent R&D");
    QCOMPARE(driver.workspace.document.path(), file);
  }

  void aFileThatChangesOnDiskIsLoadedUnlessThereAreEdits() {
    WindowDriver driver;
    openStudy(driver);
    driver.scratch.write("study.yaml", kStudy + "  second: {}\n");
    QTRY_COMPARE(driver.studyText(), kStudy + "  second: {}\n");

    driver.typeAtEnd("# mine");
    driver.scratch.write("study.yaml", kStudy + "# theirs\n");
    QTRY_VERIFY(driver.shows("has changed on disk"));
    QVERIFY(driver.studyText().ends_with("# mine"));
    driver.click("Load it");
    QCOMPARE(driver.studyText(), kStudy + "# theirs\n");
    QVERIFY(!driver.shows("has changed on disk"));
    driver.workspace.document.undo();
    QVERIFY(driver.studyText().ends_with("# mine"));
  }

  void editsOutliveAKilledWindow() {
    WindowDriver first;
    const fs::path file = openStudy(first);
    first.typeAtEnd("# unsaved");
    QTRY_COMPARE(drafts().size(), 1);
    QVERIFY(!WindowDriver().shows("were saved"));  // its owner is alive

    // What a killed window leaves: the same file, without a live lock.
    fs::copy_file(dataFolder() / "drafts" / drafts().first().toStdString(), dataFolder() / "drafts" / "left.json");
    WindowDriver second;
    QVERIFY(second.shows("study.yaml were saved"));
    second.click("Restore them");
    QCOMPARE(second.studyText(), kStudy + "# unsaved");
    QCOMPARE(readFile(file, 1000), kStudy);
    QVERIFY(!drafts().contains("left.json"));
    QVERIFY(second.window.findChild<FileActions*>()->save());
    QCOMPARE(readFile(file, 1000), kStudy + "# unsaved");
    QTRY_COMPARE(drafts().size(), 1);
  }

  void everyControlHasAnAccessibleName() {
    WindowDriver driver;
    openStudy(driver);
    for (int page = 0; page < driver.window.findChild<QTabBar*>()->count(); ++page) {
      driver.press(static_cast<Qt::Key>(Qt::Key_1 + page));
      QCoreApplication::processEvents();
      QCOMPARE(namelessControls(driver.window).join(", "), "");
    }
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::DesktopTest)
#include "desktop_test.moc"
