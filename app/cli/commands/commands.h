#pragma once

#include "app/cli/command_line.h"

namespace tb::cli {

// Each declares a command and its options, in the file that has its action.
void addDoctor(CommandLine& line);
void addSetup(CommandLine& line);
void addInspect(CommandLine& line);
void addRun(CommandLine& line);
void addTune(CommandLine& line);
void addLaunch(CommandLine& line);
void addCheck(CommandLine& line);
void addResume(CommandLine& line);
void addJobs(CommandLine& line);
void addRuns(CommandLine& line);
void addReport(CommandLine& line);
void addRecord(CommandLine& line);
void addBuildNative(CommandLine& line);
void addValidate(CommandLine& line);
void addImport(CommandLine& line);
void addExport(CommandLine& line);
void addShard(CommandLine& line);
void addSettings(CommandLine& line);
void addTraceSummary(CommandLine& line);
void addTraceDiff(CommandLine& line);
void addHelpCommands(CommandLine& line);

/// Every command, in the order that --help lists them.
inline constexpr void (*kCommands[])(CommandLine&) = {
    addDoctor, addSetup,  addInspect, addRun,      addTune,         addLaunch,      addCheck,
    addResume, addJobs,   addRuns,    addReport,   addRecord,       addBuildNative, addValidate,
    addImport, addExport, addShard,   addSettings, addTraceSummary, addTraceDiff,   addHelpCommands};

}  // namespace tb::cli
