#include "core/settings/reference.h"

#include <fmt/core.h>

#include "core/document/yaml.h"
#include "core/settings/lenient.h"

namespace tb {
namespace {

std::string table(const Fields& fields) {
  std::string rows = "| Key | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const Field& field : fields) {
    rows += fmt::format("| `{}` | {} | `{}` | {}{} |\n", field.key, expectation(field), toYamlLine(field.fallback),
                        field.help, field.supported ? "" : " **Only the default runs in this version.**");
  }
  return rows;
}

}  // namespace

std::string settingsReference() {
  return "# Settings\n\nThis page is the output of `tunebench settings`.\n\n## A candidate's settings\n\n" +
         table(settingsFields()) + "\n## A study's workload and measurement\n\n" + table(studyFields());
}

}  // namespace tb
