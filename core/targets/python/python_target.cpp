#include "core/targets/python/python_target.h"

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/document/python_literal.h"
#include "core/settings/rules/rules.h"
#include "core/settings/sections/module_entries.h"
#include "core/targets/easydel/partition_script.h"
#include "core/targets/python/snippet_code.h"

namespace tb {
namespace {

constexpr std::string_view kRecord = "# tunebench settings: ";

std::size_t findRecord(std::string_view text) {
  if (text.starts_with(kRecord)) return 0;
  const std::size_t at = text.find("\n" + std::string(kRecord));
  return at == std::string_view::npos ? at : at + 1;
}

JobReading read(const JobView& job) {
  JobReading reading;
  reading.kind = "snippet";
  RuleContext rules{job.context.capabilities};
  rules.adopt(job.context.assumptions);
  reading.settings = readSettings(job.root, {}, rules, reading.diagnostics);
  reading.normalized = reading.settings.toValue();
  reading.suggest("eager", {{"compile", {}}, {"attention", {}}, {"precision", {}}});
  if (!isSnippet(job.text)) {
    if (!job.context.fragment)
      reading.error("not_a_snippet", {}, "This is not a snippet that `tunebench export --target python` wrote.");
    return reading;
  }
  const std::size_t record = findRecord(job.text);
  if (trimmed(job.text.substr(record)) != trimmed(snippetFor(reading.settings))) {
    reading.warn("snippet_edited", {},
                 "The code is not what these settings give, so they may no longer describe it. Export it again.");
  }
  for (Diagnostic& found : reading.diagnostics) {
    found.span = spanAt(job.text, record);
    found.fix.reset();  // a fix would change the recorded settings but not the code
  }
  return reading;
}

bool isDottedName(const std::string& name) {
  return std::ranges::all_of(split(name, '.'), [](const std::string& part) {
    const auto allowed = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
    return !part.empty() && std::isdigit(static_cast<unsigned char>(part.front())) == 0 && !part.starts_with("__") &&
           std::ranges::all_of(part, allowed);
  });
}

void plan(ExportPlan& plan) {
  for (const Field* field : plan.settings.changedFields()) {
    const Value& value = plan.settings.valueAt(field->key);
    if (!field->supported ||
        contains(Words{"runtime", "onnxruntime", "cuda_graph", "sharding", "data"}, field->section()))
      continue;
    if (field->key == keys::precision::quantization && !quantizes(plan.settings)) continue;
    if (field->key == "torch_config" &&
        !std::ranges::all_of(value.entries(), isDottedName, [](const auto& entry) { return entry.first; })) {
      plan.unsupported(field->key, "One of the flags does not have a Python name.");
      continue;
    }
    const auto captures = [](const ModuleEntry& entry) { return entry.own.isChanged(keys::cuda_graph::impl); };
    if (field->key == keys::modules && std::ranges::any_of(moduleEntries(plan.settings), captures)) {
      plan.unsupported(field->key, "A snippet cannot capture an entry's CUDA graphs. The tunebench target can.");
      continue;
    }
    plan.set(field->path(), value);
    plan.written(field->key, field->key);
  }
}

std::string usage(std::string_view fileName, std::string_view /*layout*/, bool training) {
  const std::string module = fs::path(fileName).stem().string();
  return fmt::format("from {} import configure{}\n\nmodel = configure(model)\n{}",
                     isDottedName(module) ? module : "snippet", training ? ", make_step" : "",
                     training ? "step = make_step(compute_loss, optimizer)\n" : "");
}

}  // namespace

bool isSnippet(std::string_view text) {
  return findRecord(text) != std::string_view::npos;
}

Document parseSnippet(std::string_view text) {
  const std::size_t record = findRecord(text);
  Document document = parseDocument(firstLine(text.substr(record + kRecord.size())));
  document.json = false;
  if (document.error) document.error->span = spanAt(text, record);
  return document;
}

std::string snippetFor(const Settings& settings) {
  return std::string(kRecord) + toPythonJson(settings.toValue()) + "\n" + snippetCode(settings);
}

Target pythonTarget() {
  return {.name = "python",
          .label = "Python, with torch alone",
          .layouts = {{"snippet", "Snippet", {FileFormat::Python}}},
          .read = read,
          .planners = {plan},
          .limits = "A snippet cannot do this with torch alone. The tunebench target can carry it.",
          .usage = usage,
          .holdsAllocatorSteady = true,
          .isCode = true,
          .sharding = ShardingSupport{.label = "Python", .position = 1, .needsDtype = true, .script = partitionScript}};
}

}  // namespace tb
