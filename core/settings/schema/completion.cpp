#include "core/settings/schema/completion.h"

#include "core/settings/schema/schema.h"

namespace tb {
namespace {

constexpr std::string_view kWordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
constexpr std::size_t kMaxOffered = 50;

std::string_view lastWord(std::string_view text) {
  return text.substr(text.find_last_not_of(kWordCharacters) + 1);
}

std::string_view withoutEnd(std::string_view text, std::string_view characters) {
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// The key whose colon the text ends with; empty if it ends otherwise.
std::string_view keyBefore(std::string_view text) {
  text = withoutEnd(text, " \n");
  return text.ends_with(':') ? lastWord(withoutEnd(text, ":\"' ")) : "";
}

/// The key of the mapping that the text ends in, by its open brace or else by indentation.
std::string_view enclosingKey(std::string_view text) {
  for (std::size_t at = text.size(), depth = 0; at-- > 0;) {
    if (text[at] == '}') ++depth;
    if (text[at] == '{' && depth-- == 0) return keyBefore(text.substr(0, at));
  }
  const auto lastLine = [&] { return text.substr(text.rfind('\n') + 1); };
  const std::size_t indent = std::min(lastLine().find_first_not_of(' '), lastLine().size());
  while (contains(text, "\n")) {
    text = text.substr(0, text.rfind('\n'));
    const std::string_view code = lastLine().substr(0, lastLine().find('#'));
    if (code.find_first_not_of(' ') < indent) return keyBefore(code);
  }
  return "";
}

Words choicesAfter(std::string_view text, const Capabilities& capabilities, bool ours) {
  const std::string_view line = text.substr(text.rfind('\n') + 1);
  if (contains(line, "#")) return {};
  const std::string_view section = enclosingKey(text);
  const std::string_view key = keyBefore(withoutEnd(line, "\"'[ "));
  if (section == "options" || section == "inductor_configs") return key.empty() ? capabilities.options : Words();
  if (key == "mode" || key == "torch_compile_mode") return capabilities.modes;
  if ((key == "backend" && section == "compile") || key == "torch_compile_backend") return capabilities.allBackends;
  Words choices;
  for (const Fields* fields : {&settingsFields(), &studyFields()}) {
    for (const Field& field : *fields) {
      if (!ours || field.section() != section) continue;
      if (key.empty()) choices.push_back(field.path().back());
      if (field.path().back() == key) return field.choices;
    }
  }
  return choices;
}

}  // namespace

Completions completionsAfter(std::string_view text, const Capabilities& capabilities, bool ours) {
  Completions found{std::string(lastWord(text)), {}};
  if (found.typed.size() < 2) return found;
  const Words choices = choicesAfter(text.substr(0, text.size() - found.typed.size()), capabilities, ours);
  if (contains(choices, found.typed)) return found;
  for (const std::string& choice : choices) {
    if (contains(choice, found.typed) && (!choice.starts_with('_') || found.typed.starts_with('_')))
      found.words.push_back(choice);
  }
  std::ranges::stable_partition(found.words, [&](const std::string& word) { return word.starts_with(found.typed); });
  if (found.words.size() > kMaxOffered) found.words.resize(kMaxOffered);
  return found;
}

}  // namespace tb
