// The window against the sshd and the Slurm of test_slurm.py, which starts this program.

#include <QCheckBox>
#include <QComboBox>
#include <QDialog>
#include <QMenu>
#include <QProcess>
#include <QPushButton>

#include "core/machines/submissions.h"
#include "tests/support/window_driver.h"

namespace tb::ui {
namespace {

QString slurm(const QString& command, const QStringList& arguments) {
  QProcess process;
  process.start(command, arguments);
  process.waitForFinished();
  return QString::fromUtf8(process.readAllStandardOutput()).trimmed();
}

/// The first entry of a button's menu that has this text in it.
void choose(WindowDriver& driver, const QString& button, const QString& text) {
  QMenu* menu = driver.find<QPushButton>(button)->menu();
  menu->popup({});
  const QList<QAction*> actions = menu->actions();
  const auto found = std::ranges::find_if(actions, [&](QAction* one) { return one->text().contains(text); });
  WindowDriver::require(found != actions.end(), text);
  QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(*found).center());
}

/// Into the folder that SCREENSHOTS names, if any.
void photograph(QWidget& widget, const QString& name) {
  if (const QString folder = qEnvironmentVariable("SCREENSHOTS"); !folder.isEmpty())
    widget.grab().save(folder + "/" + name + ".png");
}

}  // namespace

class ClusterWindowTest : public QObject {
  Q_OBJECT

  static constexpr int kPatienceMs = WindowDriver::kPatienceMs;
  const std::string study_ = environmentVariable("STUDY");
  const fs::path gate_ = environmentVariable("GATE");

 private slots:
  void initTestCase() { WindowDriver::setUpApplication(); }

  void submitsThroughSshAndLeavesTheJobWhenItCloses() {
    const QString blocker =
        slurm("sbatch", {"--parsable", "--exclusive", "--chdir=/", "--output=/dev/null", "--wrap=sleep 900"});
    {
      WindowDriver driver;
      driver.workspace.open(study_);
      choose(driver, "Machine", "Add a machine");
      driver.find<QComboBox>("Host")->setCurrentText("-oProxyCommand=true");
      driver.click("Use this machine");
      QVERIFY(driver.shows("The host cannot be -oProxyCommand=true."));
      driver.find<QComboBox>("Host")->setCurrentText("box");
      driver.find<QLineEdit>("Python")->setText(qEnvironmentVariable("TUNEBENCH_PYTHON"));
      driver.find<QCheckBox>("Submit runs to Slurm")->setChecked(true);
      driver.find<QLineEdit>("Partition")->setText("requeuing");
      photograph(*driver.window.findChild<QDialog*>(), "dialog");
      driver.click("Use this machine");
      QCOMPARE(driver.find<QPushButton>("Machine")->text(), "box · Slurm requeuing");

      driver.click("run");
      QTRY_VERIFY_WITH_TIMEOUT(driver.shows("waiting: Resources") || !driver.workspace.run.isRunning(), kPatienceMs);
      QVERIFY2(driver.shows("Waiting in the queue"), qPrintable(driver.everyText()));
      photograph(driver.window, "queued");
      QVERIFY(driver.window.close());
    }
    writeFile(gate_, "");
    slurm("scancel", {blocker});
    QTRY_VERIFY_WITH_TIMEOUT(fs::file_size(gate_) > 0, kPatienceMs);
  }

  void picksItUpCancelsItAndResumesIt() {
    WindowDriver driver;
    photograph(*driver.find<QPushButton>("Submitted runs")->window(), "start");
    choose(driver, "Submitted runs", "box · Slurm requeuing");
    const RunState& run = driver.workspace.run;
    QTRY_VERIFY_WITH_TIMEOUT(driver.shows("on node1") && run.find("bf16")->status == Status::Ok, kPatienceMs);
    photograph(driver.window, "running");

    driver.click("run");
    QTRY_VERIFY_WITH_TIMEOUT(!run.isRunning(), kPatienceMs);
    QCOMPARE(slurm("squeue", {"--noheader"}), "");
    QVERIFY(awaitedSubmissions().empty());
    photograph(driver.window, "cancelled");

    fs::remove(gate_);
    driver.click("Resume");
    QTRY_VERIFY_WITH_TIMEOUT(!run.isRunning(), kPatienceMs);
    QVERIFY(run.result()->winner == "bf16");
    QTRY_VERIFY_WITH_TIMEOUT(driver.workspace.document.capabilities().probed, kPatienceMs);
    photograph(driver.window, "finished");
    choose(driver, "Machine", "This machine");
    QVERIFY(driver.workspace.placement().isLocal());
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::ClusterWindowTest)
#include "cluster_window.moc"
