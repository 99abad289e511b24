// The commands for runs that were submitted to Slurm: jobs and cancel, and the one that runs inside an allocation.

#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/interruption.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/output/progress_line.h"
#include "app/cli/output/result_printing.h"
#include "app/cli/output/terminal.h"
#include "core/document/json.h"
#include "profiling/host/slurm/slurm_job.h"
#include "profiling/host/slurm/slurm_machine.h"

namespace tb::cli {
namespace {

struct CancelArguments : Arguments {
  bool forget = false;
};

int jobs(const Arguments& arguments) {
  const Interruption interruption;
  Table table = Table::withHeadings({"Result", "Machine", "State"});
  Value::List rows;
  for (const Submission& one : awaitedSubmissions()) {
    std::string state = "ended";
    std::string detail = "ended, and ready to be fetched";
    try {
      const std::string queued = SlurmMachine(one.placement, terminalForSsh()).queueState(one, interruption.token());
      if (!queued.empty()) std::tie(state, detail) = std::pair("active", queued);
    } catch (const Error& error) {
      std::tie(state, detail) = std::pair("unknown", error.what());
    }
    table.addRow({one.folder.string(), one.placement.label(), detail});
    rows.push_back(Value::map({{"folder", one.folder.string()},
                               {"host", one.placement.host.empty() ? Value() : Value(one.placement.host)},
                               {"job", one.job},
                               {"state", state},
                               {"detail", detail}}));
  }
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true}, {"jobs", rows}})));
  } else if (rows.empty()) {
    printLine("No submitted run is waiting to be picked up.");
  } else {
    printTable(table);
    printLine("`tunebench resume RESULT` picks one up, and `tunebench cancel RESULT` ends it.", Emphasis::Muted);
  }
  return 0;
}

int cancel(const CancelArguments& arguments) {
  const auto submission = submissionFor(arguments.input);
  if (!submission || !submission->awaited) {
    throw Error(Error::Kind::Usage, "no_job", fmt::format("No job is making {}.", arguments.input),
                "`tunebench jobs` lists those that are.");
  }
  if (arguments.forget) {
    forgetSubmission(submission->folder);
    printRaw(arguments.json ? toJson(Value::map({{"ok", true}}))
                            : fmt::format("Job {} is forgotten, but not cancelled.\n", printable(submission->job)));
    return 0;
  }
  RunResult result;
  {
    const Interruption interruption;
    ProgressLine progress;
    const RunObserver observer{[&](const Progress& now) { progress.show(now); }, {}};
    result = SlurmMachine(submission->placement, terminalForSsh()).cancel(*submission, observer, interruption.token());
  }
  printResult(result, submission->folder, arguments.json, {{"ok", true}});
  return 0;
}

int slurmJob(const Arguments& arguments) {
  const Interruption interruption;
  return runSlurmJob(arguments.input, interruption.token()) ? 0 : 1;
}

}  // namespace

void addJobs(CommandLine& line) {
  line.add(line.root(), "jobs", "List the submitted runs that have not been picked up", jobs);
  const auto [command, arguments] =
      line.add(line.root(), "cancel", "Cancel a submitted run, and fetch what it had finished", cancel);
  command.add_option("RESULT", arguments.input, "Its result folder")->required();
  command.add_flag("--forget", arguments.forget, "Only drop it from the list, for a cluster that is out of reach");

  const auto [inside, own] = line.add(line.root(), "slurm-job", "What a submitted job runs", slurmJob);
  inside.group("")->add_option("FOLDER", own.input)->required();
}

}  // namespace tb::cli
