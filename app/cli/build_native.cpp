#include "app/cli/interruption.h"
#include "app/cli/measuring_commands.h"
#include "app/cli/placement_options.h"
#include "app/cli/progress_line.h"
#include "app/cli/terminal.h"
#include "core/document/json.h"

namespace tb::cli {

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
              Style::Warning);
  }
  return 0;
}

}  // namespace tb::cli
