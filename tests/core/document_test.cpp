#include <rapidcheck.h>

#include "core/document/diff.h"
#include "core/document/edit.h"
#include "core/document/text_file.h"
#include "core/document/yaml.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

/// At full size, or early cases would all be 0.
int below(int limit) {
  return *rc::gen::resize(100, rc::gen::inRange(0, limit));
}

std::string anyWord() {
  static const std::vector<std::string> kAwkward{"a", "b",   "c",  "no",   "1e-4", "null", "a: b", "#x", "",
                                                 " ", "é😀", "\"", "x\ny", "<<",   "- a",  "*a",   "\\", "{"};
  return *rc::gen::elementOf(kAwkward);
}

Value anyValue(int depth) {
  switch (below(depth > 0 ? 9 : 5)) {
    case 0: return {};
    case 1: return *rc::gen::arbitrary<bool>();
    case 2: return *rc::gen::arbitrary<std::int64_t>();
    case 3: return *rc::gen::element(2.0, 1e-5, -0.25, 1e22);
    case 4: return anyWord();
    case 5: return Value::list({anyValue(depth - 1), anyValue(depth - 1)});
    default: break;
  }
  Value mapping = Value::map();
  for (int count = below(4); count > 0; --count) mapping.set(anyWord(), anyValue(depth - 1));
  return mapping;
}

}  // namespace

class DocumentTest : public QObject {
  Q_OBJECT

 private slots:
  void typesScalarsAsPeopleMeanThem() {
    QCOMPARE(yaml("[1e-4, 1_000, yes, Off, ~, '1', 1.0, v1.2, !!str 3]"),
             Value::list({1e-4, 1000, true, false, {}, "1", 1.0, "v1.2", "3"}));
  }

  void positionsCountBytesAndCharacters() {
    const std::string text = "é: {ü: 12}\n";
    const Span span = parseDocument(text).root["é"]["ü"].source().span;
    CHECK_TEXT(text.substr(span.begin, span.end - span.begin), "12");
    QCOMPARE(span.column, 8);
  }

  void readsJsonAsEditorsSaveIt() {
    QCOMPARE(yaml("// note\n{\n\t\"a\":\"\\ud83d\\ude00 //\", /* b */ \"c\": [1,],\n}"),
             Value::map({{"a", "😀 //"}, {"c", Value::list({1})}}));
  }

  void refuses_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("code");
    QTest::addColumn<int>("line");
    QTest::newRow("tab") << "a:\n\tb: 1\n" << "syntax" << 2;
    QTest::newRow("open quote") << "a: 1\nb: 'x\nc: 2\n" << "syntax" << 2;
    QTest::newRow("duplicate") << "a: 1\nb: 2\na: 3\n" << "duplicate_key" << 3;
    QTest::newRow("two documents") << "a: 1\n---\nb: 2\n" << "several_documents" << 3;
    QTest::newRow("no anchor") << "a: *b\n" << "unknown_alias" << 1;
    QTest::newRow("own anchor") << "a: &b [*b]\n" << "unknown_alias" << 1;
    QTest::newRow("no-break space") << "a:\u00A01\nb: 2\n" << "syntax" << 1;
    QTest::newRow("deep") << QString(5000, '[') << "too_deep" << 1;
    QString bomb = "[&a0 [x, x]";
    for (int level = 0; level < 40; ++level) bomb += QString(", &a%1 [*a%2, *a%2]").arg(level + 1).arg(level);
    QTest::newRow("alias bomb") << bomb + "]" << "too_large" << 1;
  }
  void refuses() {
    QFETCH(QString, text);
    const auto error = parseDocument(text.toStdString()).error;
    QVERIFY(error);
    QTEST(QString::fromStdString(error->code), "code");
    QTEST(error->span.line, "line");
  }

  void editsKeepCommentsAndStyle() {
    const std::string text = "# top\na: 1  # one\nb: {}  # two\nc: {x: 'q', y: 2}\n\n# end\n";
    CHECK_TEXT(applyEdits(text, {Edit::set({"a"}, 5), Edit::set({"b", "k"}, true), Edit::remove({"c", "y"}),
                                 Edit::set({"d", "e"}, "no"), Edit::rename({"a"}, "z")}),
               "# top\nz: 5  # one\nb:  # two\n  k: true\nc: {x: 'q'}\nd:\n  e: \"no\"\n\n# end\n");
    CHECK_TEXT(applyEdits("b:  # two\n  k: true\nc: 1\n", {Edit::remove({"b", "k"})}), "b: {}  # two\nc: 1\n");
  }

  void aKeyIsAddedWithoutChangingABlockScalar() {
    CHECK_TEXT(applyEdits("a: |+\n  text\n\n", {Edit::set({"b"}, 1)}, Dialect::PyYaml), "b: 1\na: |+\n  text\n\n");
  }

  void editsKeepJsonJson() {
    CHECK_TEXT(applyEdits("{\n  \"a\": 1\n}\n", {Edit::set({"b", "c"}, "x")}),
               "{\n  \"a\": 1,\n  \"b\": {\"c\": \"x\"}\n}\n");
  }

  void anEditNeverReachesThroughAnAlias() {
    const std::string text = "a: &base  # shared\n  x: 1\nb: *base\nc:\n  <<: *base\n  y: 2\n";
    for (const Edit& edit : {Edit::set({"a", "x"}, 9), Edit::set({"a", "z"}, 9), Edit::set({"b", "x"}, 9),
                             Edit::set({"c", "x"}, 9), Edit::remove({"c", "x"}), Edit::remove({"a"})}) {
      Value expected = yaml(text);
      edit.action == Edit::Action::Set ? expected.setPath(edit.path, edit.value) : expected.erasePath(edit.path);
      QCOMPARE(yaml(applyEdits(text, {edit})), expected);
    }
  }

  void whatIsWrittenReadsBack() {
    QVERIFY(rc::check([] {
      const Value value = Value::map({{"root", anyValue(3)}});
      RC_ASSERT(yaml(toYaml(value)) == value);
      RC_ASSERT(yaml(toJson(value)) == value);
      RC_ASSERT(parseJson(toJsonLine(value)) == std::optional(value));
    }));
  }

  void anyEditChangesOnlyItsOwnValue() {
    QVERIFY(rc::check([] {
      Value expected = Value::map({{"root", anyValue(3)}});
      const std::string head = "# head\nkept:   'as it was'\n";
      std::string text =
          head + (*rc::gen::arbitrary<bool>() ? toYaml(expected) : "root: " + toYamlLine(expected["root"]) + "\n") +
          "# tail";
      expected.set("kept", "as it was");
      for (int count = 0; count < 5; ++count) {
        Path path{"root"};
        for (int depth = below(3); depth > 0; --depth) {
          const Value* node = expected.findPath(path);
          path.push_back(node != nullptr && !node->entries().empty() && *rc::gen::arbitrary<bool>()
                             ? node->entries().front().first
                             : anyWord());
        }
        const Edit edit = *rc::gen::arbitrary<bool>() ? Edit::set(path, anyValue(1)) : Edit::remove(path);
        edit.action == Edit::Action::Set ? expected.setPath(path, edit.value) : expected.erasePath(path);
        text = applyEdits(text, {edit});
        RC_ASSERT(yaml(text) == expected);
        RC_ASSERT(text.starts_with(head) && text.ends_with("# tail"));
      }
    }));
  }

  void aDiffHoldsBothTextsAndNoNeedlessChange() {
    QVERIFY(rc::check([] {
      std::string before;
      std::string after;
      int changes = 0;
      for (int count = below(30); count > 0; --count) {
        const std::string line = std::to_string(below(4)) + "\n";
        const int side = below(4);
        if (side != 0) before += line;
        if (side != 1) after += line;
        changes += side < 2 ? 1 : 0;
      }
      std::string removed;
      std::string added;
      for (const DiffLine& line : diffLines(before, after)) {
        if (line.mark != '+') removed += line.text;
        if (line.mark != '-') added += line.text;
        changes -= line.mark != ' ' ? 1 : 0;
      }
      RC_ASSERT(removed == before && added == after && changes >= 0);
    }));
  }

  void filesKeepTheirEncoding() {
    const Scratch scratch;
    for (const std::string& bytes : {std::string("\xEF\xBB\xBF"
                                                 "a\r\n"),
                                     std::string("\xFF\xFE"
                                                 "a\0\n\0",
                                                 6),
                                     std::string("a\n")}) {
      const TextFile file = TextFile::read(scratch.write("file", bytes));
      CHECK_TEXT(file.text, "a\n");
      QCOMPARE(file.encoded(), bytes);
    }
    for (const std::string bytes : {"\xFF\xFE\x3D\xD8\x42\xDE\x42\x30", "\xFE\xFF\xD8\x3D\xDE\x42\x30\x42"}) {
      const TextFile file = TextFile::read(scratch.write("file", bytes));
      CHECK_TEXT(file.text, "🙂あ");
      QCOMPARE(file.encoded(), bytes);
      for (const std::size_t cut : {4U, 7U})  // within a surrogate pair, and within a unit
        CHECK_TEXT(errorCode([&] { TextFile::read(scratch.write("file", bytes.substr(0, cut))); }), "encoding");
    }
    CHECK_TEXT(errorCode([&] { TextFile::read(scratch.write("file", "caf\xE9\n")); }), "encoding");
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::DocumentTest)
#include "document_test.moc"
