#include "core/document/scripts/shell_words.h"

#include "core/base/text.h"

namespace tb {
namespace {

using Gap = ShellWord::Gap;

class Splitter {
 public:
  explicit Splitter(std::string_view text) : text_(text) {}

  std::vector<ShellWord> split() {
    while (at_ < text_.size()) {
      if (!skipGap()) readWord();
    }
    return std::move(words_);
  }

 private:
  bool startsWith(std::string_view prefix) const { return text_.substr(at_).starts_with(prefix); }
  bool isAt(std::string_view characters) const { return contains(characters, text_.substr(at_, 1)); }

  char advance() {
    const char passed = text_[at_++];
    if (passed == '\n') ++line_;
    column_ = passed == '\n' ? 1 : column_ + (continuesCharacter(passed) ? 0 : 1);
    return passed;
  }

  bool skipGap() {
    if (startsWith("#") && gathering_ == '\0') {
      while (at_ < text_.size() && !isAt("\n")) advance();
      return true;
    }
    if (startsWith("\\\n")) {
      advance();
      gap_ = std::max(gap_, Gap::ContinuedLine);
    } else if (isAt("\n")) {
      gap_ = std::max(gap_, Gap::NewLine);
    } else if (isAt(";|&()<>") || text_[at_] == gathering_) {
      if (text_[at_] == gathering_) gathering_ = '\0';
      gap_ = Gap::NewCommand;
    } else if (!isAt(" \t")) {
      return false;
    }
    advance();
    return true;
  }

  /// Whether the quote at the cursor opens flags that are assigned to a variable, as in ARGS="--a 1".
  bool opensFlags(const std::string& before) const {
    if (gathering_ != '\0' || !before.ends_with('=') || before.starts_with('-')) return false;
    const std::string_view inside = text_.substr(at_, text_.find(text_[at_], at_ + 1) - at_).substr(1);
    return inside.starts_with("--") || contains(inside, " --") || contains(inside, "\n--") || contains(inside, "\t--");
  }

  void readQuoted(std::string& word) {
    const char quote = advance();
    while (at_ < text_.size() && text_[at_] != quote) {
      if (quote == '"' && (startsWith("\\\"") || startsWith("\\\\"))) advance();
      word += advance();
    }
    if (at_ < text_.size()) advance();
  }

  void readExpansion(std::string& word) {
    word += advance();
    int depth = 0;
    do {
      depth += isAt("({") ? 1 : isAt(")}") ? -1 : 0;
      word += advance();
    } while (depth > 0 && at_ < text_.size());
  }

  void readWord() {
    ShellWord word{"", {at_, at_, line_, column_}, std::exchange(gap_, Gap::Blank)};
    while (at_ < text_.size() && !isAt(" \t\n;|&()<>") && !startsWith("\\\n") && text_[at_] != gathering_) {
      if (isAt("'\"") && opensFlags(word.text)) {
        gathering_ = advance();
        gap_ = Gap::NewCommand;
        return;
      }
      if (isAt("'\"")) {
        readQuoted(word.text);
      } else if (startsWith("${") || startsWith("$(")) {
        readExpansion(word.text);
      } else {
        if (isAt("\\") && at_ + 1 < text_.size()) advance();
        word.text += advance();
      }
    }
    word.span.end = at_;
    const bool isDescriptor = word.text.size() == 1 && startsWith(">");  // as in 2>&1
    if (!isDescriptor) words_.push_back(std::move(word));
  }

  std::string_view text_;
  std::vector<ShellWord> words_;
  std::size_t at_ = 0;
  int line_ = 1;
  int column_ = 1;
  Gap gap_ = Gap::NewCommand;
  char gathering_ = '\0';  // the closing quote, while inside a variable's flags
};

}  // namespace

std::vector<ShellWord> splitShellWords(std::string_view text) {
  return Splitter(text).split();
}

std::string quoteForShell(std::string_view word) {
  constexpr std::string_view kSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=:+,";
  if (!word.empty() && word.find_first_not_of(kSafe) == std::string_view::npos) return std::string(word);
  const bool readsBetterInDouble = contains(word, "'") && word.find_first_of("\"$`\\!") == std::string_view::npos;
  if (readsBetterInDouble) return '"' + std::string(word) + '"';
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

}  // namespace tb
