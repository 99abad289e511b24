#pragma once

#include <QTemporaryDir>
#include <QTest>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/document/json.h"
#include "core/document/parse.h"

namespace tb {

/// For QCOMPARE's messages.
inline char* toString(const Value& value) {
  return qstrdup(toJsonLine(value).c_str());
}

inline Value yaml(std::string_view text) {
  return parseDocument(text).root;
}

/// The code of the Error that `action` throws; empty if it throws none.
template <typename Action>
std::string errorCode(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return "";
}

class Scratch {
 public:
  fs::path path() const { return folder_.path().toStdString(); }
  fs::path write(const std::string& name, std::string_view content) const {
    writeFile(path() / name, content);
    return path() / name;
  }

 private:
  QTemporaryDir folder_;
};

/// Recordings from real GPUs, which are other people's files and so lie beside the checkout, if anywhere.
inline fs::path realTraces() {
  return fs::path(environmentVariable("TUNEBENCH_SOURCE")) / ".." / "shared" / "traces";
}

}  // namespace tb

template <>
inline char* QTest::toString(const std::string& text) {
  return qstrdup(text.c_str());
}

// The stock macro does not compare a std::string with a literal.
#define CHECK_TEXT(actual, expected) QCOMPARE(std::string(actual), std::string(expected))
