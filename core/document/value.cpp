#include "core/document/value.h"

#include <algorithm>
#include <cmath>

namespace tb {
namespace {

template <typename T, typename Variant>
const T& heldOrEmpty(const Variant& data) {
  static const T kEmpty;
  const T* held = std::get_if<T>(&data);
  return held != nullptr ? *held : kEmpty;
}

}  // namespace

Value::Value() = default;
Value::Value(bool flag) : data_(flag) {}
Value::Value(double number) : data_(number) {}
Value::Value(std::string text) : data_(std::move(text)) {}
Value::Value(std::string_view text) : data_(std::string(text)) {}
Value::Value(const char* text) : data_(std::string(text)) {}
Value::Value(List items) : data_(std::move(items)) {}
Value::Value(Map entries) : data_(std::move(entries)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

bool Value::isTrue() const {
  return isFlag() && std::get<bool>(data_);
}

std::optional<std::int64_t> Value::integer() const {
  return isInteger() ? std::optional(std::get<std::int64_t>(data_)) : std::nullopt;
}

std::optional<double> Value::number() const {
  if (isInteger()) return static_cast<double>(std::get<std::int64_t>(data_));
  return isFloat() ? std::optional(std::get<double>(data_)) : std::nullopt;
}

const std::string& Value::text() const {
  return heldOrEmpty<std::string>(data_);
}
const Value::List& Value::items() const {
  return heldOrEmpty<List>(data_);
}
const Value::Map& Value::entries() const {
  return heldOrEmpty<Map>(data_);
}

std::vector<std::string> Value::texts() const {
  std::vector<std::string> result;
  for (const Value& item : items()) result.push_back(item.text());
  return result;
}

const Value* Value::find(std::string_view key) const {
  for (const auto& [name, value] : entries()) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Value* Value::findPath(const Path& path) const {
  const Value* node = this;
  for (auto key = path.begin(); node != nullptr && key != path.end(); ++key) node = node->find(*key);
  return node;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value kNull;
  const Value* found = find(key);
  return found != nullptr ? *found : kNull;
}

Value& Value::slot(std::string_view key) {
  if (!isMap()) data_ = Map();
  Map& map = std::get<Map>(data_);
  const auto found = std::find_if(map.begin(), map.end(), [&](const auto& entry) { return entry.first == key; });
  return found != map.end() ? found->second : map.emplace_back(key, Value()).second;
}

void Value::set(std::string_view key, Value value) {
  slot(key) = std::move(value);
}

void Value::setPath(const Path& path, Value value) {
  Value* node = this;
  for (const std::string& key : path) node = &node->slot(key);
  *node = std::move(value);
}

void Value::append(Value item) {
  if (!isList()) data_ = List();
  std::get<List>(data_).push_back(std::move(item));
}

void Value::erasePath(const Path& path) {
  if (path.empty() || findPath(path) == nullptr) return;
  Value* parent = this;
  for (auto key = path.begin(); key + 1 != path.end(); ++key) parent = &parent->slot(*key);
  std::erase_if(std::get<Map>(parent->data_), [&](const auto& entry) { return entry.first == path.back(); });
}

const Source& Value::source() const {
  static const Source kNone;
  return source_ ? *source_ : kNone;
}

void Value::setSource(Source source) {
  source_ = std::make_shared<const Source>(std::move(source));
}

bool Value::operator==(const Value& other) const {
  if (isFloat() && other.isFloat() && std::isnan(*number())) return std::isnan(*other.number());
  if (!isMap() || !other.isMap()) return data_ == other.data_;
  if (entries().size() != other.entries().size()) return false;
  for (std::size_t i = 0; i < entries().size(); ++i) {
    const auto& [key, value] = entries()[i];
    const Value* counterpart = other.entries()[i].first == key ? &other.entries()[i].second : other.find(key);
    if (counterpart == nullptr || *counterpart != value) return false;
  }
  return true;
}

}  // namespace tb
