#pragma once

#include <string>
#include <string_view>

#include "core/base/files.h"
#include "core/base/text.h"

namespace tb {

/// A user's command, such as `python train.py --batch 16`, and the folder that it runs in.
struct Command {
  Words words;
  fs::path folder;

  /// Reads a command as typed at a shell: quotes, backslashes, leading variables and a leading `cd FOLDER &&`. Throws
  /// Error for what only a shell could run, such as a pipe.
  static Command parse(std::string_view typed, const fs::path& base);

  /// The words, quoted as for a shell.
  std::string text() const;
  /// `cd FOLDER && WORDS`, which parse() reads back exactly.
  std::string textWithFolder() const;
  /// The script or module that it runs, for display: "train.py".
  std::string shortName() const;
  /// The words from the program on, without a leading `env` and its variables.
  Words fromProgram() const;
  /// The files that its words name, such as its script and the config in `--config=a.yaml`.
  std::vector<fs::path> namedFiles() const;

  /// The command as a result stores it, with whatever looks like a credential masked.
  Command masked() const;
  /// The text that masked() hides, of each word that has any.
  Words secrets() const;
  /// Throws Error if a word is masked, so that the command cannot be run.
  void requireWhole() const;
};

/// Whether the text has the form of Command::textWithFolder().
bool startsWithCd(std::string_view text);

}  // namespace tb
