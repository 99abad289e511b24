#include "app/cli/shard.h"

#include <fmt/core.h>

#include "app/cli/output_file.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/document/json.h"
#include "core/document/parse.h"
#include "core/settings/lenient.h"
#include "core/sharding/plan_format.h"
#include "core/sharding/wording.h"
#include "core/targets/plan_export.h"

namespace tb::cli {
namespace {

sharding::Plan planBest(sharding::Request request) {
  sharding::Plan first = sharding::makePlan(request);
  if (!first.ranking && hasErrors(first.diagnostics)) return first;
  if (!first.ranking || first.ranking->fittingCount == 0) {
    throw Error(Error::Kind::Invalid, "no_mesh_fits", "There is no best mesh.",
                first.ranking && first.ranking->meshCount > 0
                    ? "None fits. Try --checkpointing, --micro-batches or more devices; leave --mesh out to see the "
                      "nearest."
                    : sharding::rankingText(first));
  }
  request.settings = sharding::withMesh(request.settings, first.ranking->best.front().dims);
  return sharding::makePlan(std::move(request));
}

/// Gives a place to those findings whose value is in the settings' file.
void locateAll(Diagnostics& diagnostics, const ShardInput& input, const ShardArguments& arguments) {
  const Value root = parseDocument(input.text).root;
  for (Diagnostic& found : diagnostics) {
    const bool overridden = !arguments.mesh.empty() && found.path.back() == "axis_dims";
    Path path = input.where;
    path.insert(path.end(), found.path.begin(), found.path.end());
    const Value* written = root.findPath(spelledPath(root, path));
    if (written == nullptr || overridden) {
      found.span = {};
    } else if (found.span.line == 0) {
      found.span = markedSpan(*written);
    }
  }
}

void printFindings(const Diagnostics& diagnostics, const ShardInput& input) {
  for (const Diagnostic& found : diagnostics) {
    if (found.span.line > 0) {
      printDiagnostics({found}, input.file, input.text, stderr);
      continue;
    }
    const bool isError = found.severity == Severity::Error;
    printRaw(fmt::format("{} {} {}\n",
                         styled(isError ? "error:" : "warning:", isError ? Style::Bad : Style::Warning, stderr),
                         printable(found.message), styled("[" + found.code + "]", Style::Muted, stderr)),
             stderr);
    if (found.fix) printLine("    Fix: " + sentence(found.fix->title), Style::Plain, stderr);
  }
}

Value writeOut(const sharding::Plan& plan, const ShardInput& input, const ShardArguments& arguments) {
  const std::string& path = arguments.output;
  const PlanExport made = exportPlan(plan, arguments.target, input.model, path);
  for (const std::string& note : made.notes) printLine("note: " + note, Style::Muted, stderr);
  if (!path.empty()) {
    writeOutput(path, made.text, arguments);
    printLine(fmt::format("Wrote {} to {}.", sharding::meshText(plan.names, plan.dims), path), Style::Plain, stderr);
  } else if (!arguments.json) {
    printRaw(made.text);
  }
  return Value::map({{"target", arguments.target},
                     {"text", made.text},
                     {"notes", made.notes},
                     {"written", path.empty() ? Value() : Value(path)}});
}

}  // namespace

int shard(const ShardArguments& arguments) {
  const ShardInput input = ShardInput::load(arguments);
  sharding::Plan plan = arguments.mesh == "best" ? planBest(input.request) : sharding::makePlan(input.request);
  locateAll(plan.diagnostics, input, arguments);
  const bool ok = arguments.strict ? plan.diagnostics.empty() : !hasErrors(plan.diagnostics);
  if (!arguments.json && arguments.target.empty()) {
    printPlan(plan);
    std::fflush(stdout);
  }
  printFindings(plan.diagnostics, input);
  const Value exported = ok && !arguments.target.empty() ? writeOut(plan, input, arguments) : Value();
  if (arguments.json) {
    Value answer = sharding::toValue(plan);
    answer.set("ok", ok);
    answer.set("export", exported);
    printRaw(toJson(answer));
  }
  return ok ? 0 : 1;
}

}  // namespace tb::cli
