#include "core/model/command.h"

#include <optional>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/secrets.h"
#include "core/document/scripts/shell_words.h"
#include "core/model/model_source.h"

namespace tb {
namespace {

Error badCommand(const std::string& cause, const char* remedy) {
  return {Error::Kind::Invalid, "bad_command", cause, remedy};
}

Error needsShell(char sign) {
  return badCommand(fmt::format("The command has {}, which only a shell understands.", sign),
                    "Put it in single quotes, or write the command as: bash -c '…'");
}

/// Appends the quoted text that starts at `at` to `word`, and returns the position of its closing quote.
std::size_t readQuoted(std::string_view text, std::size_t at, std::string& word) {
  const char quote = text[at];
  for (++at; at < text.size() && text[at] != quote; ++at) {
    if (quote == '"' && (text[at] == '$' || text[at] == '`')) throw needsShell(text[at]);
    if (quote == '"' && text[at] == '\\' && at + 1 < text.size() && contains("\"\\$`", text.substr(at + 1, 1))) ++at;
    word += text[at];
  }
  if (at < text.size()) return at;
  throw badCommand(fmt::format("The command has a {} that is never closed.", quote), "Close it, or remove it.");
}

/// Splits at blanks. An unquoted && is allowed only as the third word, after `cd FOLDER`.
Words splitTyped(std::string_view text) {
  Words words;
  std::optional<std::string> word;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    const char sign = at < text.size() ? text[at] : ' ';
    if (text.substr(at).starts_with("\\\n")) {
      ++at;
    } else if (contains(" \t\r\n", {&sign, 1})) {
      if (word) words.push_back(*std::exchange(word, std::nullopt));
    } else if (!word && words.size() == 2 && words[0] == "cd" && text.substr(at).starts_with("&& ")) {
      words.emplace_back(text.substr(at++, 2));
    } else if (contains("|&;<>$`", {&sign, 1})) {
      throw needsShell(sign);
    } else if (!word && text.substr(at).starts_with("~/")) {
      word = environmentVariable("HOME");
    } else {
      if (!word) word = "";
      if (sign == '\'' || sign == '"') {
        at = readQuoted(text, at, *word);
      } else {
        *word += text[sign == '\\' && at + 1 < text.size() ? ++at : at];
      }
    }
  }
  return words;
}

bool setsVariable(const std::string& word) {
  const std::size_t end = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
  return end != 0 && end != std::string::npos && word[end] == '=';
}

}  // namespace

Command Command::parse(std::string_view typed, const fs::path& base) {
  Command command{splitTyped(typed), absolutePath(".", base)};
  Words& words = command.words;
  if (words.size() > 2 && words[0] == "cd" && words[2] == "&&") {
    command.folder = absolutePath(words[1], base);
    words.erase(words.begin(), words.begin() + 3);
  }
  if (words.empty()) throw badCommand("The command is empty.", "Give one such as: python train.py --batch 16");
  if (setsVariable(words.front())) words.insert(words.begin(), "env");
  return command;
}

std::string Command::text() const {
  Words quoted = words;
  for (std::string& word : quoted) word = quoteForShell(word);
  return join(quoted, " ");
}

std::string Command::textWithFolder() const {
  return fmt::format("cd {} && {}", quoteForShell(folder.string()), text());
}

Words Command::fromProgram() const {
  if (words.size() < 2 || words.front() != "env") return words;
  const auto program = std::find_if_not(words.begin() + 1, words.end() - 1, setsVariable);
  return {program, words.end()};
}

std::string Command::shortName() const {
  const Words own = fromProgram();
  for (std::size_t index = 0; index < own.size(); ++index) {
    const std::string& word = own[index];
    const bool isScript = (word.ends_with(".py") || word.ends_with(".sh")) && !contains(word, " ");
    if (isScript || (index > 0 && own[index - 1] == "-m" && !word.starts_with("torch.")))
      return fs::path(word).filename().string();
  }
  return own.empty() ? "" : fs::path(own.front()).filename().string();
}

std::vector<fs::path> Command::namedFiles() const {
  std::vector<fs::path> files;
  const Words own = fromProgram();
  for (const std::string& word : own) {
    const bool isProgram = &word == own.data() && (word.starts_with('/') || !contains(word, "/"));
    const fs::path file = (folder / word.substr(word.find('=') + 1)).lexically_normal();
    if (!isProgram && isFile(file)) files.push_back(file);
  }
  return files;
}

Command Command::masked() const {
  constexpr std::size_t kShortestSecret = 8;
  Command stored = *this;
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::size_t start = words[index].find('=') + 1;
    const std::string value = words[index].substr(start);
    const std::string& before = words[index - 1];
    const std::string name = start > 0 ? words[index].substr(0, start - 1) : before.starts_with('-') ? before : "";
    if (contains(name, "revision") || contains(name, "commit")) continue;  // a hash looks like a key
    const bool isNamedSo = value.size() >= kShortestSecret && !value.starts_with('-') &&
                           contains(withoutSecrets(replaced(name, '-', '_') + "='x'"), kMask);
    stored.words[index] = isNamedSo ? words[index].substr(0, start) + std::string(kMask) : withoutSecrets(words[index]);
  }
  return stored;
}

Words Command::secrets() const {
  Words hidden;
  const Words stored = masked().words;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (stored[index] == words[index]) continue;
    const std::size_t start = stored[index].find(kMask);
    const std::size_t kept = start + stored[index].size() - stored[index].rfind(kMask) - kMask.size();
    if (kept < words[index].size()) hidden.push_back(words[index].substr(start, words[index].size() - kept));
  }
  return hidden;
}

void Command::requireWhole() const {
  if (std::ranges::none_of(words, [](const std::string& word) { return contains(word, kMask); })) return;
  throw Error(Error::Kind::Usage, "masked_command",
              fmt::format("A result stores no credential, so it has only: {}", text()),
              "Give the whole command again, as in: tunebench run RESULT -- COMMAND");
}

bool startsWithCd(std::string_view text) {
  return text.starts_with("cd ") && contains(text, " && ");
}

}  // namespace tb
