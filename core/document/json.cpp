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
  if (json.is_number_integer()) return json.get<std::int64_t>();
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

/// Written here so that floats keep a form that YAML 1.1 also reads as a number, and lists of samples one line.
void write(std::string& out, const Value& value, std::optional<std::size_t> indent) {
  if (value.isText()) {
    out += quote(value.text());
    return;
  }
  if (!isCollection(value)) {
    out += value.isFloat() && !std::isfinite(*value.number()) ? "null" : scalarToYaml(value);
    return;
  }
  if (value.entries().empty() && std::none_of(value.items().begin(), value.items().end(), isCollection)) indent.reset();
  const auto inner = indent ? std::optional(*indent + 2) : std::nullopt;
  bool first = true;
  const auto separate = [&] {
    if (!std::exchange(first, false)) out += inner ? "," : ", ";
    if (inner) out += "\n" + std::string(*inner, ' ');
  };
  out += value.isMap() ? '{' : '[';
  for (const Value& item : value.items()) {
    separate();
    write(out, item, inner);
  }
  for (const auto& [key, item] : value.entries()) {
    separate();
    out += quote(key) + ": ";
    write(out, item, inner);
  }
  if (indent) out += "\n" + std::string(*indent, ' ');
  out += value.isMap() ? '}' : ']';
}

}  // namespace

std::optional<Value> parseJson(std::string_view text) {
  try {
    // The callback refuses deep nesting before it is built: copying it would overflow the stack.
    const auto guard = [](int depth, Json::parse_event_t, Json&) {
      return depth <= kMostNesting ? true : throw TooDeep();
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
  write(out, value, std::nullopt);
  return out;
}

std::string toJson(const Value& value) {
  std::string out;
  write(out, value, 0);
  return out + "\n";
}

}  // namespace tb
