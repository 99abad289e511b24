#include "app/cli/help/examples.h"

#include <CLI/CLI.hpp>

#include "core/base/text.h"

namespace tb::cli {
namespace {

constexpr const char* kOverview = R"(Examples:
  tunebench tune --budget 10m --out result -- python train.py --batch 16
  tunebench launch result -- python train.py --batch 16
  tunebench run distilbert/distilgpt2 --task training --out result
  tunebench export result -o config.yaml
  tunebench result                        open it in the window

Exit status: 0 done; 1 the input is invalid, or the job failed;
2 wrong usage or an unreadable file.)";

/// The examples for --help. Each is shown under the command that it begins with.
constexpr std::string_view kExamples[] = {
    "doctor --self-test",
    "doctor --host gpu-box --python venv/bin/python",
    "setup",
    "setup --yes -- torch==2.14.1 timm",
    "inspect distilbert/distilgpt2 --depth 3",
    "inspect model.py:build",
    "inspect -- python train.py",
    "run study.yaml --out result",
    "run --out result -- torchrun --nproc-per-node 8 train.py",
    "run train.yaml --layers 2 --random-weights",
    "run study.yaml --host login --slurm --partition h100",
    "tune --budget 10m --out result -- python train.py --batch 16",
    "tune distilbert/distilgpt2 --budget 10m --out result",
    "tune study.yaml --objective throughput --max-latency 20ms",
    "launch result -- python train.py --batch 16",
    "launch config.yaml -- accelerate launch train.py",
    "check result",
    "check result --trust-remote-code",
    "resume result",
    "jobs",
    "cancel result",
    "runs study.yaml",
    "report result -o report.html",
    "record -o trace.json.gz -- python train.py",
    "build-native --python venv/bin/python",
    "validate train.yaml --gpu H100",
    "validate launch.sh --fix --dry-run",
    "import train.yaml -o study.yaml",
    "export result -o config.yaml",
    "export result --into train.yaml --dry-run",
    "shard ./llama-70b --devices 64 --gpu H100",
    "shard ./llama-70b --devices 64 --mesh best --checkpointing --export easydel",
    "settings",
    "schema > tunebench.schema.json",
    "trace summary trace.json.gz --step median",
    "trace summary ranks/ --table kernels -o kernels.csv",
    "trace diff before.json.gz after.json.gz",
    "completion fish > ~/.config/fish/completions/tunebench.fish",
    "manual | man -l -",
};

void addBelow(CLI::App& parent, const std::string& path) {
  for (CLI::App* command : parent.get_subcommands({})) {
    const std::string start = path + command->get_name() + " ";
    std::string footer;
    for (const std::string_view example : kExamples) {
      if ((std::string(example) + " ").starts_with(start)) footer.append("\n  tunebench ").append(example);
    }
    const std::string own = command->get_footer();
    if (!footer.empty()) command->footer(join({own, "Examples:" + footer}, own.empty() ? "" : "\n\n"));
    addBelow(*command, start);
  }
}

}  // namespace

void addExamples(CLI::App& root) {
  addBelow(root, "");
  root.footer(kOverview);
}

}  // namespace tb::cli
