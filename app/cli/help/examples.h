#pragma once

namespace CLI {
class App;
}

namespace tb::cli {

/// Ends each command's --help with examples. Call it once all the commands have been added.
void addExamples(CLI::App& root);

}  // namespace tb::cli
