#include "core/settings/schema/lenient.h"

#include <cmath>

#include <fmt/core.h>

#include "core/document/scalar.h"

namespace tb {
namespace {

constexpr double kLargestNumber = 2e9;

std::string canonicalChoice(std::string_view written) {
  static constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {{"bf16", "bfloat16"},
                                                                                 {"fp16", "float16"},
                                                                                 {"half", "float16"},
                                                                                 {"fp32", "float32"},
                                                                                 {"float", "float32"},
                                                                                 {"flash_attention", "flash"},
                                                                                 {"efficient_attention", "efficient"},
                                                                                 {"mem_efficient", "efficient"},
                                                                                 {"cudnn_attention", "cudnn"},
                                                                                 {"train", "training"},
                                                                                 {"generate", "generation"}};
  std::string word = canonicalKey(written);
  if (word.starts_with("torch.")) word.erase(0, 6);
  for (const auto& [other, canonical] : kSpellings) {
    if (word == other) return std::string(canonical);
  }
  return word;
}

bool meansDefault(const Field& field, const Value& written) {
  if (written.isNull()) return true;
  if (written.isList() || written.isMap() || (written.isFlag() && field.type == FieldType::Flag)) return false;
  const std::string word = canonicalKey(spelling(written));
  if (contains(field.choices, word)) return false;
  return word.empty() || word == "none" || word == "null" || word == canonicalKey(field.unsetLabel) ||
         (field.unsetLabel == "Off" && typeScalar(word) == Value(false));
}

std::optional<Value> coerceList(const Field& field, const Value& written) {
  if (written.isMap()) return std::nullopt;
  Words given = written.isList() ? Words() : split(spelling(written), ',');
  for (const Value& item : written.items()) given.push_back(spelling(item));
  Words chosen;
  for (const std::string& word : given) {
    const std::string choice = canonicalChoice(word);
    if (!contains(field.choices, choice)) return std::nullopt;
    if (!contains(chosen, choice)) chosen.push_back(choice);
  }
  return Value(chosen);
}

std::optional<Value> coerceNumber(const Field& field, const Value& typed) {
  const double number = typed.number().value_or(-1);
  if (!(number >= 0 && number <= kLargestNumber)) return std::nullopt;
  const bool whole = number == std::floor(number);
  if (field.type == FieldType::Count ? !whole || number < static_cast<double>(field.minimum)
                                     : number == 0 && field.minimum > 0) {
    return std::nullopt;
  }
  return whole ? Value(static_cast<std::int64_t>(number)) : Value(number);
}

bool isNumberedGpu(std::string_view word) {
  return word.starts_with("cuda:") && word.size() > 5 && word.size() < 9 &&
         word.find_first_not_of("0123456789", 5) == std::string_view::npos;
}

std::optional<Value> onlyIf(bool fits, Value value) {
  return fits ? std::optional(std::move(value)) : std::nullopt;
}

}  // namespace

std::string canonicalKey(std::string_view written) {
  std::string key = lowered(trimmed(written));
  std::ranges::replace(key, '-', '_');
  return key;
}

Path spelledPath(const Value& root, const Path& path) {
  Path spelled = path;
  const Value* node = &root;
  for (std::size_t depth = 0; depth < spelled.size() && node != nullptr; ++depth) {
    // The keys under `candidates` and `modules` are the user's own names, in which case matters.
    const bool isName = (depth == 1 && path.front() == "candidates") ||
                        (depth == (path.front() == "candidates" ? 3 : 1) && path[depth - 1] == "modules");
    if (!isName && node->find(path[depth]) == nullptr) {
      for (const auto& entry : node->entries()) {
        if (canonicalKey(entry.first) == path[depth]) spelled[depth] = entry.first;
      }
    }
    node = node->find(spelled[depth]);
  }
  return spelled;
}

std::optional<Value> coerce(const Field& field, const Value& written) {
  if (meansDefault(field, written)) return field.defaultValue;
  if (field.type == FieldType::Flag && written.isFlag()) return written.isTrue();
  const std::string word(trimmed(spelling(written)));
  const Value typed = written.isText() ? typeScalar(word) : written;
  switch (field.type) {
    case FieldType::Flag:
      return onlyIf(typed.isFlag() || typed == Value(0) || typed == Value(1), typed.isTrue() || typed == Value(1));
    case FieldType::Count:
    case FieldType::Number: return coerceNumber(field, typed);
    case FieldType::Choice: {
      const std::string choice = canonicalChoice(word);
      return onlyIf(contains(field.choices, choice), choice);
    }
    case FieldType::ChoiceList: return coerceList(field, written);
    case FieldType::Backend: return onlyIf(written.isText(), word);
    case FieldType::Mode: return onlyIf(written.isText(), replaced(lowered(word), '_', '-'));
    case FieldType::Device:
      return onlyIf(contains(field.choices, lowered(word)) || isNumberedGpu(lowered(word)), lowered(word));
    case FieldType::Mapping: return onlyIf(written.isMap(), written);
    case FieldType::Any: break;
  }
  return written;
}

std::string expectation(const Field& field) {
  switch (field.type) {
    case FieldType::Flag: return field.defaultValue.isNull() ? "true, false or null" : "true or false";
    case FieldType::Count: return fmt::format("a whole number from {} to 2 billion", field.minimum);
    case FieldType::Number: return field.minimum > 0 ? "a number above 0, up to 2 billion" : "a number from 0";
    case FieldType::Choice: return listed(field.choices, "or");
    case FieldType::ChoiceList: return "a list of " + listed(field.choices, "or");
    case FieldType::Backend:
    case FieldType::Mode: return "a name";
    case FieldType::Device: return "auto, cpu, cuda or cuda:N";
    case FieldType::Mapping: return "a mapping of names to values";
    case FieldType::Any: break;
  }
  return "anything";
}

}  // namespace tb
