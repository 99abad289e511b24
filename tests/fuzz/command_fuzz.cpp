// Any text as a user's command.
#include "core/model/command.h"
#include "tests/fuzz/fuzz_target.h"

void tb::fuzz::tryInput(std::string_view input) {
  mayRefuse([&] {
    const Command command = Command::parse(input, "/nonexistent");
    command.shortName();
    command.masked().text();
    command.secrets();
    bool readsBack = false;
    mayRefuse([&] {
      const Command again = Command::parse(command.textWithFolder(), "/elsewhere");
      readsBack = again.words == command.words && again.folder == command.folder;
    });
    require(readsBack, "a stored command reads back exactly");
  });
}
