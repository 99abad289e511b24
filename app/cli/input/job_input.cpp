#include "app/cli/input/job_input.h"

#include <fmt/core.h>

#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/document/diff.h"
#include "core/hardware/gpus.h"

namespace tb::cli {

const Target* chosenTarget(const ConfigArguments& arguments) {
  return arguments.target.empty() ? nullptr : &findTarget(arguments.target);
}

JobContext contextOf(const ConfigArguments& arguments, const Target& target, const Capabilities& capabilities,
                     const fs::path& path) {
  Assumptions assumptions{.devices = arguments.devices, .hosts = arguments.hosts};
  if (!arguments.gpu.empty()) assumptions.gpu = findGpu(arguments.gpu);
  JobContext context = contextOf(path, arguments.accelerateFile, capabilities);
  context.assumptions = assumptions;
  context.release = target.findRelease(arguments.targetVersion);
  context.overrides = arguments.overrides;
  return context;
}

JobContext contextOf(const fs::path& path, const std::string& accelerateFile, const Capabilities& capabilities) {
  return {.capabilities = capabilities,
          .folder = path.empty() ? fs::current_path() : fs::absolute(path).parent_path(),
          .fileName = path.string(),
          .accelerate = accelerateFile.empty() ? Value() : readAccelerateFile(accelerateFile, capabilities)};
}

void printUnmodelled(const Unmodelled& unmodelled, std::FILE* stream) {
  for (const UnmodelledKey& one : unmodelled) {
    printRaw(fmt::format("{} {}\n",
                         styled(one.changesStep ? "stand-in:" : "not modelled:",
                                one.changesStep ? Emphasis::Warning : Emphasis::Muted, stream),
                         printable(elided(one.key, 60) + ": " + one.why)),
             stream);
  }
}

void printUnmodelled(const Unmodelled& unmodelled, const std::string& command, std::FILE* stream) {
  printUnmodelled(unmodelled, stream);
  if (!standInKeys(unmodelled).empty()) {
    printLine("A stand-in gets no winner without --accept-stand-in. " + offerCommand(command), Emphasis::Warning,
              stream);
  }
}

bool changeInPlace(const ConfigArguments& arguments, const fs::path& path, TextFile file, const std::string& text) {
  if (text == file.text) return false;
  if (!arguments.json) {
    const std::string diff = unifiedDiff(file.text, text, path.string());
    for (const std::string& line : split(diff.substr(0, diff.size() - 1), '\n')) {
      const Emphasis style = line.starts_with('+')   ? Emphasis::Good
                             : line.starts_with('-') ? Emphasis::Bad
                             : line.starts_with('@') ? Emphasis::Muted
                                                     : Emphasis::Plain;
      isTerminal(stdout) ? printLine(line, style) : printRaw(line + "\n");  // piped, it must stay a patch
    }
    std::fflush(stdout);
  }
  if (arguments.dryRun) return false;
  const std::string changes = counted(changedLineCount(file.text, text), "change");
  const bool asks = !arguments.yes && !arguments.json && isTerminal(stdin) && isTerminal(stdout) && isTerminal(stderr);
  if (asks && !confirm(fmt::format("Write {} to {}?", changes, path.string()))) throw Cancelled();
  file.text = text;
  file.writeBack(path);
  printLine(fmt::format("Wrote {} to {}.", changes, path.string()), Emphasis::Plain, stderr);
  return true;
}

}  // namespace tb::cli
