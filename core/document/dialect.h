#pragma once

namespace tb {

/// Whose reading of a text to follow.
enum class Dialect {
  Lenient,  // our own YAML or JSON
  PyYaml,   // a framework's YAML or JSON: YAML 1.1's types, and the last of two equal keys wins
  Shell,    // a command line or a launch script, whose settings are `--a.b value`
  Hydra,    // the same, with `a.b=value`
};

inline bool isCommandLine(Dialect dialect) {
  return dialect == Dialect::Shell || dialect == Dialect::Hydra;
}

}  // namespace tb
