#include "core/document/scripts/assignments.h"

#include <map>
#include <set>
#include <utility>

#include "core/base/text.h"
#include "core/document/scripts/variables.h"

namespace tb {
namespace {

constexpr std::size_t kLongestValue = 4096;  // a value may double on each line
constexpr std::string_view kInVariableName = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

/// Follows a script's assignments, word by word.
class Assignments {
 public:
  explicit Assignments(std::string_view script) : script_(script) {}

  void expand(ShellWord& word) const {
    const std::string_view written = script_.substr(word.span.begin, word.span.end - word.span.begin);
    if (!contains(word.text, "$") || contains(written, "'$") || contains(written, "\\$")) return;
    std::string expanded = expandVariables(word.text, false, [&](std::string_view name) -> std::optional<std::string> {
      const auto found = values_.find(name.substr(0, std::min(name.find(":-"), name.find(":="))));
      if (found != values_.end()) return found->second;
      return uncertain_.contains(name.substr(0, name.find(':')))  // so that its default is not taken for its value
                 ? std::optional("${" + std::string(name.substr(0, name.find(':'))) + "}")
                 : std::nullopt;
    });
    if (expanded.size() <= kLongestValue) word.text = std::move(expanded);
  }

  void note(const ShellWord& word) {
    if (word.gap > ShellWord::Gap::ContinuedLine) {
      atStart_ = true;
      const std::string_view before = trimmed(script_.substr(end_, word.span.begin - end_));
      onlyIf_ = before.starts_with("&&") || before.starts_with("||");
      if (contains(before, ";;")) forgetBranch();
    }
    end_ = word.span.end;
    const std::string& text = word.text;
    if (std::exchange(namesLoopVariable_, false)) forget(text);
    if (!atStart_) return;
    static const Words kOpening{"if", "case", "for", "while", "until", "{"};
    static const Words kClosing{"fi", "esac", "done", "}"};
    static const Words kLeading{"export", "local", "readonly", "declare", "then", "do", "else", "{", "env"};
    if (contains(kClosing, text) || text == "else" || text == "elif") forgetBranch();
    if (contains(kClosing, text) && !branches_.empty()) branches_.pop_back();
    if (contains(kOpening, text)) branches_.emplace_back();
    namesLoopVariable_ = text == "for" || text == "read";
    const std::size_t equals = text.find_first_not_of(kInVariableName);
    if (equals != std::string::npos && equals > 0 && text[equals] == '=') {
      assign(text.substr(0, equals), text.substr(equals + 1));
    } else if (equals != std::string::npos && text.substr(equals).starts_with("+=")) {
      forget(text.substr(0, equals));
    } else {
      atStart_ = contains(kLeading, text);
    }
  }

 private:
  void assign(const std::string& name, std::string value) {
    if (value.empty() || onlyIf_ || contains(value, "`")) return forget(name);
    values_[name] = std::move(value);
    if (!branches_.empty()) branches_.back().push_back(name);
  }

  void forget(const std::string& name) {
    values_.erase(name);
    uncertain_.insert(name);
  }

  void forgetBranch() {
    if (branches_.empty()) return;
    for (const std::string& name : std::exchange(branches_.back(), {})) forget(name);
  }

  std::string_view script_;
  std::map<std::string, std::string, std::less<>> values_;
  std::set<std::string, std::less<>> uncertain_;
  std::vector<Words> branches_;  // the names assigned in each open block
  std::size_t end_ = 0;
  bool atStart_ = true;  // of a command, where a word with = assigns
  bool onlyIf_ = false;  // the command follows && or ||
  bool namesLoopVariable_ = false;
};

}  // namespace

std::vector<ShellWord> splitAndExpand(std::string_view script) {
  std::vector<ShellWord> words = splitShellWords(script);
  if (!contains(script, "$")) return words;
  Assignments assignments(script);
  for (ShellWord& word : words) {
    assignments.expand(word);
    assignments.note(word);
  }
  return words;
}

}  // namespace tb
