#include <QAbstractItemView>
#include <QAccessible>
#include <QApplication>
#include <QComboBox>
#include <QMessageBox>
#include <QMimeData>
#include <QSettings>
#include <QSplitter>
#include <QTabBar>
#include <QTimer>

#include <fmt/format.h>

#include "tests/support/trace_text.h"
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

bool drop(WindowDriver& driver, const QUrl& url) {
  QMimeData dragged;
  dragged.setUrls({url});
  QDragEnterEvent entering({}, Qt::CopyAction, &dragged, Qt::LeftButton, {});
  QCoreApplication::sendEvent(&driver.window, &entering);
  QDropEvent dropping({}, Qt::CopyAction, &dragged, Qt::LeftButton, {});
  return entering.isAccepted() && QCoreApplication::sendEvent(&driver.window, &dropping);
}

void answerNextQuestion(QMessageBox::StandardButton answer) {
  QTimer::singleShot(0, [answer] {
    const auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
    WindowDriver::require(box != nullptr, "a question");
    box->button(answer)->click();
  });
}

/// Where Qt would take `markup` for HTML.
QStringList placesThatRender(const QWidget& window, const QString& markup) {
  QStringList places;
  for (const QWidget* widget : window.findChildren<QWidget*>()) {
    QStringList html{widget->toolTip()};
    if (const auto* label = qobject_cast<const QLabel*>(widget); label && label->textFormat() != Qt::PlainText)
      html << label->text();
    if (const auto* view = qobject_cast<const QAbstractItemView*>(widget); view && view->model()) {
      const QAbstractItemModel& model = *view->model();
      for (int row = 0; row < model.rowCount(); ++row) {
        for (QModelIndex cell = model.index(row, 0); cell.isValid(); cell = cell.siblingAtColumn(cell.column() + 1))
          html << cell.data(Qt::ToolTipRole).toString();
      }
    }
    if (html.join(' ').contains(markup)) places << widget->metaObject()->className();
  }
  return places;
}

QStringList drafts() {
  return QDir(QString::fromStdString(dataFolder() / "drafts")).entryList({"*.json"});
}

}  // namespace

class DesktopTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() { WindowDriver::setUpApplication(); }
  void init() { QSettings().clear(); }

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

  void aDroppedFileOpensOnceEditsAreSafe() {
    WindowDriver driver;
    const fs::path first = openStudy(driver);
    const fs::path second = driver.scratch.write("an étude #2.yaml", kStudy);
    const QUrl url = QUrl::fromLocalFile(QString::fromStdString(second));
    QVERIFY(!drop(driver, QUrl("mailto:study.yaml")));
    driver.typeAtEnd("# mine");
    answerNextQuestion(QMessageBox::Cancel);
    QVERIFY(drop(driver, url));
    QCOMPARE(driver.studyText(), kStudy + "# mine");
    answerNextQuestion(QMessageBox::Save);
    QVERIFY(drop(driver, url));
    QCOMPARE(readFile(first, 1000), kStudy + "# mine");
    QCOMPARE(driver.workspace.document.path(), second);
  }

  void theLayoutIsRemembered() {
    const auto panelWidth = [](WindowDriver& driver, int dragged) {
      openStudy(driver);
      QCoreApplication::processEvents();
      QSplitter* across = driver.window.findChild<QSplitter*>()->findChild<QSplitter*>();
      const QList<int> sizes = across->sizes();
      across->setSizes({sizes[0] + dragged, sizes[1] - dragged});
      return across->sizes()[0];
    };
    WindowDriver first;
    const int usual = panelWidth(first, 0);
    QCOMPARE(panelWidth(first, 60), usual + 60);
    QVERIFY(first.window.close());
    WindowDriver second;
    QCOMPARE(panelWidth(second, 0), usual + 60);
  }

  void namesStayText() {
    const std::string markup = "<img src=x>";
    WindowDriver driver;
    driver.scratch.write(markup + ".py", "");
    const std::string study = fmt::format("model: {0}.py\ncandidates:\n  first: {{{0}: {0}}}\n", markup);
    driver.workspace.open(driver.scratch.write(markup + ".yaml", study).string());
    QVERIFY(driver.shows(QString::fromStdString(markup)));
    const std::string trace = "[" + slice("cpu_op", markup, 0, 12) + launched(markup, 2, 20, 30);
    driver.workspace.open(driver.scratch.write(markup + ".json", trace).string());
    QTRY_VERIFY(!driver.workspace.traces.isLoading());
    for (int page = 0; page < driver.find<QTabBar>("Pages")->count(); ++page) {
      driver.press(static_cast<Qt::Key>(Qt::Key_1 + page));
      QTest::qWait(50);  // tables fill in the background
      QCOMPARE(placesThatRender(driver.window, QString::fromStdString(markup)).join(", "), "");
    }
  }

  void everyPageOfAResultFitsTheSmallestWindow() {
    WindowDriver driver;
    QVERIFY(driver.workspace.open(environmentVariable("TUNEBENCH_SOURCE") + "/tests/data/version_1/result"));
    const auto* pages = driver.find<QTabBar>("Pages");
    for (int page = 0; page < pages->count(); ++page) {
      driver.press(static_cast<Qt::Key>(Qt::Key_1 + page));
      QVERIFY2(driver.fitsSmallestWindow(), qPrintable(pages->tabText(page)));
    }
  }

  void everyControlHasAnAccessibleName() {
    WindowDriver driver;
    openStudy(driver);
    for (int page = 0; page < driver.find<QTabBar>("Pages")->count(); ++page) {
      driver.press(static_cast<Qt::Key>(Qt::Key_1 + page));
      QCoreApplication::processEvents();
      QCOMPARE(namelessControls(driver.window).join(", "), "");
    }
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::DesktopTest)
#include "desktop_test.moc"
