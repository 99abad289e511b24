#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/base/secrets.h"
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

  void aWriteInProgressHasNothingToLeaveBehind() {
    const Scratch scratch;
    const int probe = ::open(scratch.path().c_str(), O_RDWR | O_TMPFILE, 0600);
    if (::close(probe) != 0) QSKIP("This file system has no files without a name.");
    AtomicFile file(scratch.path() / "a");
    file.write("half");
    QVERIFY(fs::is_empty(scratch.path()));
  }

  void aWriteKeepsTheOwnerTheAttributesAndHardLinks() {
    for (const bool linked : {false, true}) {
      const Scratch scratch;
      const fs::path file = scratch.write("a", "the old and longer text");
      if (linked) fs::create_hard_link(file, scratch.path() / "b");
      const uid_t owner = ::chown(file.c_str(), 1234, 1234) == 0 ? 1234 : ::getuid();
      const bool marked = ::setxattr(file.c_str(), "user.mine", "yes", 3, 0) == 0;
      writeFile(file, "new");
      struct stat status{};
      QVERIFY(::stat(file.c_str(), &status) == 0 && status.st_uid == owner);
      QCOMPARE(::getxattr(file.c_str(), "user.mine", nullptr, 0) == 3, marked);
      CHECK_TEXT(readFile(scratch.path() / (linked ? "b" : "a"), 100), "new");
      QCOMPARE(std::distance(fs::directory_iterator(scratch.path()), {}), linked ? 2 : 1);
    }
  }

  void credentialsAreMaskedAndCodeIsNot() {
    const std::string noise = "a1B2c3D4e5F6g7H8i9J0k1L2m3";
    CHECK_TEXT(withoutSecrets("login(token='hunter2')"), "login(token='•••')");
    CHECK_TEXT(withoutSecrets(R"(os.environ["DB_PASSWORD"] = "a b")"), R"(os.environ["DB_PASSWORD"] = "•••")");
    CHECK_TEXT(withoutSecrets("get('https://me:pw@host/x')"), "get('https://•••@host/x')");
    CHECK_TEXT(withoutSecrets("x = 1  # hf_" + noise), "x = 1  # •••");
    CHECK_TEXT(withoutSecrets("connect('" + noise + "')"), "connect('•••')");
    for (const std::string& code : {std::string("pad_token = '<pad>'"), std::string("tokens = self.embed(token)"),
                                    std::string("Qwen2ForSequenceClassification(config)"), "/cache/" + noise + "/a.py"})
      CHECK_TEXT(withoutSecrets(code), code);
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
