#include <CLI/CLI.hpp>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/document/json.h"

namespace tb::cli {
namespace {

using Command = int (*)(const Arguments&);

constexpr const char* kExamples = R"(Examples:
  tunebench run distilbert/distilgpt2 --task training --out result
  tunebench export result -o config.yaml
  tunebench result                        open it in the window

Exit status: 0 done; 1 the input is invalid, or the job failed; 2 wrong usage or an unreadable file.)";

class CommandLine {
 public:
  CommandLine(Arguments& arguments, Command& chosen) : arguments_(arguments), chosen_(chosen) {
    app.set_version_flag("--version", "tunebench " + std::string(version()));
    app.add_option("FILE", arguments.input, "A study, model, settings file, result or trace to open in the window");
    addCommonOptions(app);
    app.require_subcommand(0, 1);

    add(app, "doctor", "Say what works on this machine, and the remedy for what does not", doctor);

    CLI::App& inspecting = add(app, "inspect", "Show a model's modules, parameters and inputs", inspect);
    addModelOptions(inspecting, "MODEL", "A Hugging Face id or folder, file.py[:function], or a study");
    inspecting.add_option("--depth", arguments.depth, "Levels of modules to show")
        ->capture_default_str()
        ->check(CLI::NonNegativeNumber);

    CLI::App& validating = add(app, "validate", "Check a study or a settings file", validate);
    validating.add_option("FILE", arguments.input, "YAML or JSON")->required();
    validating.add_option("--target", arguments.target, "The kind of file")->capture_default_str();
    validating.add_flag("--strict", arguments.strict, "Fail on warnings too");

    CLI::App& running = add(app, "run", "Measure and compare the candidates", run);
    addModelOptions(running, "STUDY|MODEL", "A study, or a model to try the default candidates on");
    running.add_option("--device", arguments.device, "auto, cpu, cuda or cuda:N");
    running.add_option("--threads", arguments.threads, "CPU threads");
    running.add_option("--out", arguments.output, "The result folder (default: a new one in ./tunebench-results)")
        ->type_name("DIR");

    CLI::App& exporting = add(app, "export", "Write a candidate's settings for a job", exportSettings);
    exporting.add_option("SETTINGS|RESULT", arguments.input, "A result folder, a study or a settings file")->required();
    exporting.add_option("--target", arguments.target, "The kind of job")->capture_default_str();
    exporting.add_option("--candidate", arguments.candidate, "Which one (default: the winner)")->type_name("NAME");
    exporting.add_option("--format", arguments.format, "Default: by the file's name, else yaml")
        ->transform(CLI::IsMember({"yaml", "json"}, CLI::ignore_case));
    exporting.add_option("-o,--output", arguments.output, "The file to write (default: standard output)")
        ->type_name("FILE");
    exporting.add_flag("--dry-run", arguments.dryRun, "Show the content, and write nothing");

    CLI::App& trace = *app.add_subcommand("trace", "Analyse traces")->require_subcommand(1);
    CLI::App& summary = add(trace, "summary", "Tables of a trace's kernels and operators", traceSummary);
    summary.add_option("FILE", arguments.input, "A Chrome trace, plain or gzipped")->required();
    summary.add_option("--top", arguments.top, "Rows in each table (default: 15, or 5 with --json)")
        ->check(CLI::PositiveNumber);

    add(app, "settings", "Describe every setting", settings);
    app.footer(kExamples);
  }

  CLI::App app{"Find the PyTorch configuration to ship: validate, measure, compare, inspect and export.", "tunebench"};

 private:
  void addCommonOptions(CLI::App& command) {
    command.add_flag("--json", arguments_.json, "Print one JSON document, on failure too");
    command.add_option("--python", arguments_.python, "The interpreter that runs models (or set TUNEBENCH_PYTHON)")
        ->type_name("PATH");
  }

  CLI::App& add(CLI::App& parent, const char* name, const char* description, Command command) {
    CLI::App& added = *parent.add_subcommand(name, description);
    added.callback([this, command] { chosen_ = command; });
    addCommonOptions(added);
    return added;
  }

  void addModelOptions(CLI::App& command, const char* name, const char* description) {
    command.add_option(name, arguments_.input, description)->required();
    command.add_option("--task", arguments_.task, "inference or training");
    command.add_option("--batch-size", arguments_.batchSize, "Default: the model's own");
    command.add_option("--sequence-length", arguments_.sequenceLength, "Default: the model's own");
    command.add_flag("--trust-remote-code", arguments_.trustRemoteCode,
                     "Let a Hugging Face model run its own code and pickles");
  }

  Arguments& arguments_;
  Command& chosen_;
};

int report(const Error& error, bool json) {
  printRaw(styled("error:", Style::Bad, stderr) + " " + styled(error.what(), Style::Plain, stderr) + "\n", stderr);
  if (!error.remedy().empty()) printLine("       " + error.remedy(), Style::Plain, stderr);
  if (json) {
    const Value details = Value::map({{"code", error.code()}, {"message", error.what()}, {"fix", error.remedy()}});
    printRaw(toJson(Value::map({{"ok", false}, {"error", details}})));
  }
  return error.kind() == Error::Kind::Invalid ? 1 : 2;
}

int parseAndRun(int count, char** words) {
  Arguments arguments;
  Command chosen = openWindow;
  CommandLine commandLine(arguments, chosen);
  try {
    commandLine.app.parse(count, words);
  } catch (const CLI::Success& request) {
    return commandLine.app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(Error::Kind::Usage, "usage", error.what(), "See `tunebench --help`, or --help after a command.");
  }
  const int status = chosen(arguments);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  throw Error(Error::Kind::Invalid, "unwritable_file", "Standard output could not be written.",
              "Check that the disk is not full.");
}

}  // namespace
}  // namespace tb::cli

int main(int count, char** words) {
  using tb::Error;
  const bool json = std::find(words, words + count, std::string_view("--json")) != words + count;
  try {
    return tb::cli::parseAndRun(count, words);
  } catch (const Error& error) {
    return tb::cli::report(error, json);
  } catch (const tb::Cancelled& stop) {
    return tb::cli::report({Error::Kind::Invalid, "cancelled", stop.what(), ""}, json);
  } catch (const std::exception& error) {
    return tb::cli::report({Error::Kind::Invalid, "internal", error.what(), "Please report this, with the command."},
                           json);
  }
}
