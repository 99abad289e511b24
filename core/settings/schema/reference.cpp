#include "core/settings/schema/reference.h"

#include <fmt/core.h>

#include "core/document/yaml.h"
#include "core/settings/schema/lenient.h"

namespace tb {
namespace {

std::string table(const Fields& fields, bool withScope) {
  std::string rows = withScope ? "| Key | Takes | Default | Holds for | Meaning |\n| --- | --- | --- | --- | --- |\n"
                               : "| Key | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const Field& field : fields) {
    rows +=
        fmt::format("| `{}` | {} | `{}` |{} {}{} |\n", field.key, expectation(field), toYamlLine(field.defaultValue),
                    !withScope                          ? ""
                    : field.scope == FieldScope::Module ? " A module |"
                                                        : " The process |",
                    field.help, field.supported ? "" : " **Only the default runs in this version.**");
  }
  return rows;
}

}  // namespace

std::string settingsReference() {
  return "# Settings\n\nThis page is the output of `tunebench settings`.\n\n## A candidate's settings\n\n" +
         table(settingsFields(), true) + "\n## A study's workload and measurement\n\n" + table(studyFields(), false);
}

}  // namespace tb
