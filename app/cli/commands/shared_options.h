#pragma once

// The groups of options that several commands take.

#include <CLI/CLI.hpp>

#include "app/cli/command_line.h"
#include "app/cli/input/config_arguments.h"
#include "app/cli/input/model_arguments.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/input/trace_arguments.h"

namespace tb::cli {

inline constexpr const char* kTrace =
    "A Chrome trace (plain or gzipped), an Nsight Systems SQLite export, or a folder of ranks";

void addTrustOption(CLI::App& command, ModelArguments& arguments);
void addMachineOptions(CLI::App& command, ModelArguments& arguments);
CLI::Option* addDetachOption(CLI::App& command, ModelArguments& arguments);
void addModelOptions(CommandLine& line, CLI::App& command, ModelArguments& arguments, const char* name,
                     const char* description);
void addRunOptions(CLI::App& command, ModelArguments& arguments);
void addJobOptions(CLI::App& command, ConfigArguments& arguments, const char* targetDefault);
void addOverrides(CLI::App& command, ConfigArguments& arguments);
void addWriteOptions(CLI::App& command, ConfigArguments& arguments);
void addTraceOptions(CLI::App& command, TraceArguments& arguments, const std::vector<std::string>& tables);

}  // namespace tb::cli
