#pragma once

namespace tb {

/// The syntax and typing rules to parse a text with.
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
