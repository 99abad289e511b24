#include "core/targets/tunebench/tunebench_target.h"

#include <fmt/core.h>

#include "core/document/json.h"
#include "core/document/parse.h"
#include "core/settings/rules.h"
#include "core/settings/study.h"

namespace tb {
namespace {

Value write(const Settings& settings) {
  Value::Map entries = settings.toValue().entries();
  entries.emplace(entries.begin(), "version", kSettingsVersion);
  return entries;
}

Validation validate(std::string_view text, const fs::path& folder, const Capabilities& capabilities) {
  const Document document = parseDocument(text);
  if (document.error) return {"settings", {*document.error}, {}};
  if (document.root.isNull()) {
    return {"settings",
            {{.code = "empty_file", .message = "The file is empty. For PyTorch's defaults, write `version: 1`."}},
            {}};
  }
  Validation validation;
  if (isStudy(document.root)) {
    const Study study = readStudy(text, folder, capabilities);
    validation = {"study", study.diagnostics, study.toValue()};
  } else {
    validation.kind = "settings";
    validation.normalized = write(readSettings(document.root, {}, {capabilities}, validation.diagnostics));
  }
  if (hasErrors(validation.diagnostics)) validation.normalized = {};
  return validation;
}

std::string usage(std::string_view fileName, bool training) {
  const std::string file = toJsonLine(fileName);  // a Python string too
  std::string lines = fmt::format("import tunebench\n\nmodel = tunebench.apply(model, {})\n", file);
  if (training) {
    lines += fmt::format(
        "optimizer = tunebench.make_optimizer(model, {0}, lr=3e-4)\n"
        "step = tunebench.wrap_step(compute_loss, optimizer, {0})\n",
        file);
  }
  return lines;
}

}  // namespace

Target tunebenchTarget() {
  return {"tunebench", "PyTorch, through tunebench.apply", validate, write, usage};
}

}  // namespace tb
