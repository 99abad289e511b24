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
  return {capabilities, path.empty() ? fs::current_path() : fs::absolute(path).parent_path(), assumptions,
          target.findRelease(arguments.targetVersion), arguments.overrides};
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
