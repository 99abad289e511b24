#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/interruption.h"
#include "app/cli/input/model_arguments.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/output/progress_line.h"
#include "app/cli/output/terminal.h"
#include "core/document/json.h"

namespace tb::cli {
namespace {

int buildNative(const Arguments& arguments) {
  const Interruption interruption;
  Value built;
  {
    ProgressLine progress;
    const auto show = [&](const Progress& now) { progress.show(now); };
    built = machineFor(arguments)->runModule({"build_native", {}, show}, interruption.token());
  }
  if (arguments.json) {
    built.set("ok", true);
    printRaw(toJson(built));
    return 0;
  }
  printLine("Built into " + built["folder"].text() + ", where tunebench finds it.");
  if (!built["collector"].isTrue()) {
    printLine("The collector and CUDA graphs are left out: they need a CUDA build of torch, or a Toolkit in CUDA_HOME.",
              Emphasis::Warning);
  }
  return 0;
}

}  // namespace

void addBuildNative(CommandLine& line) {
  const auto [command, arguments] = line.add(
      line.root(), "build-native", "Build the libtorch runner and the collector for the torch in use", buildNative);
  addPlacementOptions(command, arguments);
}

}  // namespace tb::cli
