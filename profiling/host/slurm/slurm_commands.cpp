#include "profiling/host/slurm/slurm_commands.h"

#include <cmath>

#include <fmt/core.h>

namespace tb {
namespace {

/// The default CPUs per rank. Slurm's own is one for the whole job, which would starve kernel launches and compiling.
constexpr std::int64_t kCpusForARank = 4;
constexpr const char* kCheckOptions = "Check the partition, account, GPUs and time limit. `sinfo` shows what there is.";
constexpr const char* kCheckCluster = "Check that `squeue` works there.";

std::int64_t ranksOnANode(const SlurmOptions& slurm, const Conditions& conditions) {
  return conditions[keys::workload::ranks].integer().value_or(1) / slurm.nodes;
}

/// A command's stderr as one line, without the "program: error: " prefixes.
std::string messageIn(const Value& answer, const std::string& program) {
  Words lines;
  for (const std::string& line : split(trimmed(answer["errors"].text()), '\n')) {
    std::string_view rest = line;
    for (const std::string& prefix : {program + ": ", std::string("error: ")}) {
      if (rest.starts_with(prefix)) rest.remove_prefix(prefix.size());
    }
    lines.emplace_back(rest);
  }
  return elided(join(lines, "; "), 400);
}

}  // namespace

std::string gpusFor(const SlurmOptions& slurm, const Conditions& conditions) {
  if (!slurm.gpus.empty()) return std::stoi(split(slurm.gpus, ':').back()) > 0 ? slurm.gpus : "";
  return conditions.get(keys::workload::device) == "cpu" ? "" : std::to_string(ranksOnANode(slurm, conditions));
}

Words allocationOptions(const SlurmOptions& slurm, const Conditions& conditions) {
  const std::int64_t ranks = conditions[keys::workload::ranks].integer().value_or(1);
  if (ranks % slurm.nodes != 0) {
    throw Error(Error::Kind::Usage, "ranks_for_nodes",
                fmt::format("{} cannot be spread evenly over {} nodes.",
                            counted(static_cast<std::size_t>(ranks), "rank"), slurm.nodes),
                "Make workload.ranks a multiple of the number of nodes.");
  }
  const auto isGiven = [&](std::string_view start) {
    return std::ranges::any_of(slurm.extra, [&](const std::string& option) { return option.starts_with(start); });
  };
  Words options{fmt::format("--nodes={}", slurm.nodes), "--ntasks-per-node=1"};
  if (!slurm.partition.empty()) options.push_back("--partition=" + slurm.partition);
  if (!slurm.account.empty()) options.push_back("--account=" + slurm.account);
  if (!slurm.time.empty()) options.push_back(fmt::format("--time={:.0f}", std::ceil(*parseSlurmTime(slurm.time) / 60)));
  if (const std::string gpus = gpusFor(slurm, conditions); !gpus.empty() && !isGiven("--gpus"))
    options.push_back("--gres=gpu:" + gpus);
  if (!isGiven("--cpus-per-") && !isGiven("--exclusive")) {
    const std::int64_t cpus = conditions.get(keys::workload::threads).value_or(kCpusForARank);
    options.push_back(fmt::format("--cpus-per-task={}", cpus * ranksOnANode(slurm, conditions)));
  }
  options.insert(options.end(), slurm.extra.begin(), slurm.extra.end());
  return options;
}

bool QueuedJob::hasEnded() const {
  // Not REVOKED: in a federation, a sibling cluster is then running it.
  return contains(Words{"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY",
                        "PREEMPTED", "TIMEOUT"},
                  state);
}

std::string QueuedJob::describe() const {
  if (state == "RUNNING") return fmt::format("job {} on {}", id, nodes);
  if (state != "PENDING") return fmt::format("job {}, {}", id, replaced(lowered(state), '_', ' '));
  std::string text = fmt::format("job {}, waiting", id);
  if (reason != "None") text += ": " + reason;
  if (contains(start, "T")) text += ", expected at " + replaced(start.substr(0, start.rfind(':')), 'T', ' ');
  return text;
}

Value Slurm::run(const Words& command, const char* code, const char* remedy) {
  Value answer = connection_.ask("run", {{"command", command}});
  if (answer["ok"].isTrue()) return answer;
  if (answer["missing"].isTrue()) {
    throw Error(Error::Kind::Invalid, "no_slurm", fmt::format("There is no {} on {}.", command[0], connection_.where()),
                "Name the cluster's login node with --host. Slurm must be on the PATH of a shell that is not a login "
                "shell there.");
  }
  throw Error(
      Error::Kind::Invalid, code,
      sentence(fmt::format("{} on {} failed: {}", command[0], connection_.where(), messageIn(answer, command[0]))),
      remedy);
}

Words Slurm::prepare(const std::string& name, const Words& options, const Words& program) {
  // Paths are passed as the script's arguments, so that no shell ever parses them.
  connection_.ask("write", {{"name", name + "/job.sh"}, {"text", "#!/bin/sh\nexec \"$@\"\n"}});
  const std::string folder = connection_.fact("jobs") + "/" + name;
  Words command{"sbatch", "--requeue", "--export=ALL", "--open-mode=append"};
  command.insert(command.end(), options.begin(), options.end());
  // With singleton, a job that takes over waits for the one before it to end.
  command.insert(command.end(), {"--parsable", "--job-name=" + name, "--dependency=singleton", "--chdir=" + folder,
                                 "--output=slurm.log", "--error=slurm.log", folder + "/job.sh"});
  command.insert(command.end(), program.begin(), program.end());
  command.insert(command.end(), {"slurm-job", folder});
  return command;
}

std::string Slurm::submit(const Words& command) {
  const Value answer = run(command, kSlurmRefusedCode, kCheckOptions);
  return split(split(trimmed(answer["output"].text()), '\n').back(), ';').front();
}

std::string Slurm::rehearse(const Words& options) {
  Words command{"sbatch", "--test-only", "--wrap=true"};
  command.insert(command.end(), options.begin(), options.end());
  return messageIn(run(command, kSlurmRefusedCode, kCheckOptions), "sbatch");
}

std::vector<QueuedJob> Slurm::jobs(const std::string& name) {
  const Value answer = run({"squeue", "--noheader", "--all", "--states=all", "--sort=i", "--format=%i|%T|%S|%N|%r",
                            "--user=" + connection_.fact("user"), "--name=" + name},
                           kSlurmSilentCode, kCheckCluster);
  std::vector<QueuedJob> jobs;
  for (const std::string& line : split(answer["output"].text(), '\n')) {
    if (const Words cells = split(line, '|'); cells.size() >= 5)
      jobs.push_back({cells[0], cells[1], cells[2], cells[3], cells[4]});
  }
  return jobs;
}

std::string Slurm::lastStateOf(const std::string& id) {
  const Words command{"sacct", "--noheader", "--allocations", "--parsable2", "--format=State", "--jobs=" + id};
  const std::string output = connection_.ask("run", {{"command", command}})["output"].text();
  return output.substr(0, output.find_first_of(" \n"));  // "CANCELLED by 1000"
}

std::optional<double> Slurm::secondsLeft(const std::string& id) {
  const Value answer = run({"squeue", "--noheader", "--format=%L", "--jobs=" + id}, kSlurmSilentCode, kCheckCluster);
  return parseSlurmTime(trimmed(answer["output"].text()));
}

void Slurm::cancel(const std::string& name) {
  run({"scancel", "--quiet", "--name=" + name}, kSlurmSilentCode, kCheckCluster);
}

}  // namespace tb
