#include "core/base/text.h"
#include "core/base/units.h"
#include "tests/support/checks.h"

namespace tb {

class BaseTest : public QObject {
  Q_OBJECT

 private slots:
  void roundsBeforeItPicksTheUnit() {
    CHECK_TEXT(formatDuration(999'600), "1.00 ms");
    CHECK_TEXT(formatDuration(12'440'000), "12.4 ms");
    CHECK_TEXT(formatDuration(7), "7 ns");
    CHECK_TEXT(formatBytes(1024.0 * 1024 - 1), "1.00 MiB");
    CHECK_TEXT(formatCount(81'912'576), "81.9M");
    CHECK_TEXT(formatExactCount(-123'456), "-123,456");
  }

  void suggestsOnlyWhatIsClose() {
    QVERIFY(closest("complie", {"attention", "compile"}) == "compile");
    QVERIFY(!closest("optimizer", {"attention", "compile"}));
  }

  void keepsOthersTextHarmless() {
    CHECK_TEXT(printable("a\x1b[2J\nb\u0085é"), "a [2J b é");
    CHECK_TEXT(elided("ééééé", 3), "éé…");
  }

  void anAbandonedWriteLeavesTheOldFileAndNothingElse() {
    const Scratch scratch;
    const fs::path file = scratch.write("a", "old");
    AtomicFile(file).write("half");
    CHECK_TEXT(readFile(file, 100), "old");
    QCOMPARE(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
  }

  void aWriteKeepsLinksAndPermissions() {
    const Scratch scratch;
    const fs::path file = scratch.write("a", "old");
    fs::permissions(file, fs::perms::owner_all);
    fs::create_symlink(file, scratch.path() / "link");
    writeFile(scratch.path() / "link", "new");
    CHECK_TEXT(readFile(file, 100), "new");
    QVERIFY(fs::status(file).permissions() == fs::perms::owner_all);
  }

  void reportsFilesThatCannotBeUsed() {
    const Scratch scratch;
    CHECK_TEXT(errorCode([&] { readFile(scratch.path() / "absent", 100); }), "unreadable_file");
    CHECK_TEXT(errorCode([&] { readFile(scratch.write("big", "12345"), 4); }), "too_large");
    CHECK_TEXT(errorCode([&] { writeFile(scratch.path() / "absent" / "a", ""); }), "unwritable_file");
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::BaseTest)
#include "base_test.moc"
