#include "core/document/scripts/command_line.h"

#include <unordered_map>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/document/parse.h"
#include "core/document/scalar.h"
#include "core/document/scripts/assignments.h"
#include "core/document/splice.h"
#include "core/document/yaml.h"

namespace tb {
namespace {

using Gap = ShellWord::Gap;

constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

struct Setting {
  std::string name;
  Value value;
  Span span;  // of all its words
  bool isFlag = false;
  std::size_t first = 0;  // the indices of its first and last word
  std::size_t last = 0;
};

/// Whether the word is a value of the preceding flag. A variable that holds more flags, such as $ARGS, is not.
bool isValue(const ShellWord& word, bool isFirst) {
  if (word.gap > Gap::ContinuedLine || word.text.starts_with("--")) return false;
  const bool namesScript = word.text.ends_with(".py") || word.text == "-m";  // after a launcher's flags
  if (!word.text.starts_with('$')) return isFirst || (!contains(word.text, "=") && !namesScript);
  const std::string name = lowered(word.text);
  const bool holdsFlags = contains(name, "@") || contains(name, "args") || contains(name, "flags") ||
                          (contains(name, "opt") && !contains(name, "optim"));
  return isFirst && word.gap == Gap::Blank && !holdsFlags;
}

Value assigned(const std::string& text) {
  const Value typed = parseDocument(text).root;
  return typed.isMap() || (typed.isNull() && text != "null") ? Value(text) : typed;
}

std::vector<Setting> settingsIn(const std::vector<ShellWord>& words) {
  std::vector<Setting> settings;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at].text;
    const bool isFlag = word.starts_with("--");
    const std::size_t begin = std::min(word.find_first_not_of(isFlag ? "-" : "+"), word.size());
    const std::size_t end = std::min(word.find_first_not_of(kNameCharacters, begin), word.size());
    const bool assigns = end < word.size() && word[end] == '=';
    if (end == begin || !(assigns || (isFlag && end == word.size()))) continue;
    Setting setting{word.substr(begin, end - begin), true, words[at].span, isFlag, at, at};
    if (std::count(setting.name.begin(), setting.name.end(), '.') >= kMaxNesting) continue;
    if (assigns) setting.value = isFlag ? Value(word.substr(end + 1)) : assigned(word.substr(end + 1));
    Words values;
    while (!assigns && at + 1 < words.size() && isValue(words[at + 1], values.empty()))
      values.push_back(words[++at].text);
    if (!values.empty()) setting.value = values.size() == 1 ? Value(values.front()) : Value(values);
    setting.last = at;
    setting.span.end = words[at].span.end;
    settings.push_back(std::move(setting));
  }
  return settings;
}

std::string spell(const std::string& name, const Value& value, bool asFlag) {
  if (!asFlag) {
    std::string written = toYamlLine(value);
    if (value.isList()) std::erase(written, ' ');
    return quoteForShell(name + "=" + written);
  }
  std::string text = quoteForShell("--" + name);
  if (value.isTrue()) return text;
  for (const Value& item : value.isList() ? value.items() : Value::List{value})
    text += " " + quoteForShell(spelling(item));
  return text;
}

class CommandLineEditor {
 public:
  explicit CommandLineEditor(std::string_view text)
      : text_(text), words_(splitAndExpand(text)), settings_(settingsIn(words_)) {}

  /// The settings with this name, last first, so that splicing one does not shift the offsets of the rest.
  std::vector<const Setting*> named(const std::string& name) const {
    std::vector<const Setting*> found;
    for (const Setting& setting : settings_) {
      if (setting.name == name) found.insert(found.begin(), &setting);
    }
    return found;
  }

  Splice remove(const Setting& setting) const {
    if (isPlainGap(setting.first)) return {words_[setting.first - 1].span.end, setting.span.end, ""};
    const bool joinsNext = isPlainGap(setting.last + 1);
    if (joinsNext) return {setting.span.begin, words_[setting.last + 1].span.begin, ""};
    const std::size_t lineStart = text_.substr(0, setting.span.begin).rfind('\n') + 1;
    const bool alone = trimmed(text_.substr(lineStart, setting.span.begin - lineStart)).empty() &&
                       text_.substr(setting.span.end).starts_with('\n');
    return alone ? Splice{lineStart, setting.span.end + 1, ""} : Splice{setting.span.begin, setting.span.end, ""};
  }

  Splice insert(const std::string& name, const std::string& written, bool asFlag) const {
    const Setting* anchor = neighbourOf(name, asFlag);
    if (anchor == nullptr) {
      const std::size_t end = words_.empty() ? text_.size() : words_.back().span.end;
      return {end, end, words_.empty() ? written + "\n" : " " + written};
    }
    const Gap gap = words_[anchor->first].gap;
    const std::size_t lineStart = text_.substr(0, anchor->span.begin).rfind('\n') + 1;
    const std::string margin(text_.substr(lineStart, anchor->span.begin - lineStart));
    const bool ownLine = trimmed(margin).empty() && anchor->first > 0;
    const std::string separator = !ownLine ? " " : (gap == Gap::ContinuedLine ? " \\\n" : "\n") + margin;
    const std::size_t end = anchor->span.end;
    if (trimmed(text_.substr(end, text_.find('\n', end) - end)).starts_with('#')) {  // the comment stays with its flag
      return {anchor->span.begin, anchor->span.begin, written + separator};
    }
    return {end, end, separator + written};
  }

 private:
  /// Whether only blanks and continued lines come before this word.
  bool isPlainGap(std::size_t word) const { return word < words_.size() && words_[word].gap <= Gap::ContinuedLine; }

  const Setting* neighbourOf(const std::string& name, bool asFlag) const {
    constexpr std::size_t kLikeness = 10;
    const Setting* alike = nullptr;
    const Setting* endOfLongest = nullptr;
    const Setting* previous = nullptr;
    std::size_t run = 0;
    std::size_t longest = 0;
    for (const Setting& setting : settings_) {
      if (setting.isFlag != asFlag || (!asFlag && !contains(setting.name, "."))) continue;
      if (setting.name.starts_with(name.substr(0, kLikeness))) alike = &setting;
      const bool follows =
          previous != nullptr && previous->last + 1 == setting.first && words_[setting.first].gap != Gap::NewCommand;
      run = follows ? run + 1 : 1;
      if (run >= longest) std::tie(longest, endOfLongest) = std::pair(run, &setting);
      previous = &setting;
    }
    return alike != nullptr ? alike : endOfLongest;
  }

  std::string_view text_;
  std::vector<ShellWord> words_;
  std::vector<Setting> settings_;
};

}  // namespace

bool looksLikeCommandLine(std::string_view text) {
  if (text.starts_with("#!")) return true;
  std::string_view rest = trimmed(text);
  while (rest.starts_with('#')) rest = trimmed(rest.substr(std::min(rest.find('\n'), rest.size())));
  const std::string line = std::string(firstLine(rest)) + " ";
  if (contains("{[%/`\"", line.substr(0, 1)) || line.starts_with("---") || line.starts_with("- ")) return false;
  if (line.find(':') < line.find('=') && line.find(':') <= line.find(' ') + 1) return false;
  if (contains(line, ".yaml ") || contains(line, ".yml ")) return true;  // a command that only names its job file
  const std::vector<Setting> settings = settingsIn(splitShellWords(text));
  return std::any_of(settings.begin(), settings.end(),
                     [](const Setting& setting) { return setting.isFlag || contains(setting.name, "."); });
}

Value parseCommandLine(std::string_view text) {
  Value::Map entries;
  std::unordered_map<std::string, std::size_t> places;  // an index into `entries`, since a script may have many
  for (Setting& setting : settingsIn(splitAndExpand(text))) {
    Source source;
    source.span = source.key = setting.span;
    setting.value.setSource(std::move(source));
    const Path path = split(setting.name, '.');
    const auto [place, isNew] = places.try_emplace(path.front(), entries.size());
    if (isNew) entries.emplace_back(path.front(), Value());
    entries[place->second].second.setPath({path.begin() + 1, path.end()}, std::move(setting.value));
  }
  return entries;
}

std::string editCommandLine(std::string text, const Edit& edit, Dialect dialect) {
  const std::string name = join(edit.path, ".");
  const std::string original = text;
  const CommandLineEditor editor(original);
  const std::vector<const Setting*> existing = editor.named(name);
  if (existing.empty() && edit.action == Edit::Action::Set) {
    const bool asFlag = dialect == Dialect::Shell;
    text = editor.insert(name, spell(name, edit.value, asFlag), asFlag).appliedTo(text);
  }
  Path renamed = edit.path;
  renamed.back() = edit.value.text();
  for (const Setting* setting : existing) {
    if (edit.action == Edit::Action::Remove) {
      // Two splices may share a gap, so the text is split again.
      return editCommandLine(editor.remove(*setting).appliedTo(text), edit, dialect);
    }
    const bool renames = edit.action == Edit::Action::Rename;
    const std::string written =
        renames ? spell(join(renamed, "."), setting->value, setting->isFlag) : spell(name, edit.value, setting->isFlag);
    text = Splice{setting->span.begin, setting->span.end, written}.appliedTo(text);
  }
  if (edit.action == Edit::Action::Set && parseCommandLine(text).findPath(edit.path) == nullptr) {
    throw Error(Error::Kind::Invalid, "cannot_edit", fmt::format("There is no safe place for {} in this script.", name),
                "Add it by hand.");
  }
  return text;
}

}  // namespace tb
