#include "core/document/json.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "core/document/parse.h"
#include "core/document/scalar.h"

namespace tb {
namespace {

using Json = nlohmann::ordered_json;

struct TooDeep : std::exception {};

Value convert(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  const bool fits = !json.is_number_unsigned() || std::in_range<std::int64_t>(json.get<std::uint64_t>());
  if (json.is_number_integer() && fits) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) {
    Value::List items;
    for (const Json& item : json) items.push_back(convert(item));
    return items;
  }
  if (!json.is_object()) return {};
  Value::Map entries;
  for (const auto& [key, item] : json.items()) entries.emplace_back(key, convert(item));
  return entries;
}

std::string quote(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool isCollection(const Value& value) {
  return value.isList() || value.isMap();
}

/// A custom serializer, so that YAML 1.1 also reads its floats as numbers, and a list of scalars stays on one line.
void write(std::string& out, const Value& value, bool onLines, std::size_t indent = 0) {
  if (value.isText()) {
    out += quote(value.text());
    return;
  }
  if (!isCollection(value)) {
    out += value.isFloat() && !std::isfinite(*value.number()) ? "null" : scalarToYaml(value);
    return;
  }
  if (value.entries().empty() && std::none_of(value.items().begin(), value.items().end(), isCollection))
    onLines = false;
  const std::size_t inner = indent + 2;
  bool first = true;
  const auto separate = [&] {
    if (!std::exchange(first, false)) out += onLines ? "," : ", ";
    if (onLines) out += "\n" + std::string(inner, ' ');
  };
  out += value.isMap() ? '{' : '[';
  for (const Value& item : value.items()) {
    separate();
    write(out, item, onLines, inner);
  }
  for (const auto& [key, item] : value.entries()) {
    separate();
    out += quote(key) + ": ";
    write(out, item, onLines, inner);
  }
  if (onLines) out += "\n" + std::string(indent, ' ');
  out += value.isMap() ? '}' : ']';
}

}  // namespace

std::optional<Value> parseJson(std::string_view text) {
  try {
    // The callback refuses deep nesting before it is built: copying it would overflow the stack.
    const auto guard = [](int depth, Json::parse_event_t, Json&) {
      return depth <= kMaxNesting ? true : throw TooDeep();
    };
    return convert(Json::parse(text, guard));
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const TooDeep&) {
    return std::nullopt;
  }
}

std::string toJsonLine(const Value& value) {
  std::string out;
  write(out, value, false);
  return out;
}

std::string toJson(const Value& value) {
  std::string out;
  write(out, value, true);
  return out + "\n";
}

}  // namespace tb
