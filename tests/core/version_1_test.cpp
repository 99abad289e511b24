#include "core/document/json.h"
#include "core/results/result_format.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

/// Adds the paths of what `old` has, and `now` lacks or has otherwise.
void findLosses(const Value& old, const Value& now, const std::string& path, Words& losses) {
  if (old.isMap() && now.isMap()) {
    for (const auto& [key, value] : old.entries()) findLosses(value, now[key], join({path, key}, "/"), losses);
  } else if (old.isList() && now.isList() && old.items().size() == now.items().size()) {
    for (std::size_t at = 0; at < old.items().size(); ++at)
      findLosses(old.items()[at], now.items()[at], join({path, std::to_string(at)}, "/"), losses);
  } else if (old != now) {
    losses.push_back(path);
  }
}

}  // namespace

class Version1Test : public QObject {
  Q_OBJECT

 private slots:
  void aResultIsReadWhole() {
    const fs::path folder = fs::path(environmentVariable("TUNEBENCH_SOURCE")) / "tests/data/version_1/result";
    Value old = *parseJson(readFile(folder / "result.json", 1 << 20));
    const Value now = toValue(resultFromValue(old));
    old.erasePath({"tunebench_version"});
    Words losses;
    findLosses(old, now, "", losses);
    CHECK_TEXT(join(losses, " "), "");
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::Version1Test)
#include "version_1_test.moc"
