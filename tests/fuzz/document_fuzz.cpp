// Any text as a study, as a job file, and as something to edit.
#include <random>

#include "core/document/edit.h"
#include "core/document/json.h"
#include "core/document/parse.h"
#include "core/settings/study/study.h"
#include "core/targets/job_file.h"
#include "tests/fuzz/fuzz_target.h"

namespace tb::fuzz {
namespace {

Path anyPath(const Value& root, std::minstd_rand& random) {
  Path path;
  const Value* value = &root;
  do {
    const auto& entries = value->entries();
    const std::size_t index = random() % (entries.size() + 1);
    path.push_back(index < entries.size() ? entries[index].first : "new");
    if (index == entries.size()) break;
    value = &entries[index].second;
  } while (random() % 3 != 0);
  return path;
}

void tryEdits(std::string_view text, Dialect dialect, std::minstd_rand& random) {
  const Document document = parseDocument(text, dialect);
  if (document.error) return;
  require(parseJson(toJsonLine(document.root)).has_value(), "any value can be written as strict JSON");
  const Value::List values{true, 3, "no", "a: 'b' #c\n", Value::list({1, "x"}), Value::map({{"inner", 0.5}})};
  const Path path = anyPath(document.root, random);
  for (const Edit& edit :
       {Edit::set(path, values[random() % values.size()]), Edit::remove(path), Edit::rename(path, "renamed")}) {
    mayRefuse([&] {
      require(!parseDocument(applyEdits(std::string(text), {edit}, dialect), dialect).error, "an edited text parses");
    });
  }
}

}  // namespace

void tryInput(std::string_view input) {
  std::minstd_rand random(std::hash<std::string_view>()(input));
  const Capabilities& capabilities = Capabilities::builtIn();
  readStudy(input, "/nonexistent", capabilities).toValue();
  mayRefuse([&] {
    const JobContext context{capabilities, "/nonexistent"};
    const JobFile job = readJob(input, nullptr, context);
    tryEdits(input, job.dialect, random);
    Words applied;
    applySafeFixes(std::string(input), *job.target, context, applied);
  });
}

}  // namespace tb::fuzz
