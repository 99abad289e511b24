#pragma once

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

/// The name of a mapping's entry, and the type that its value is read as.
template <typename T>
struct Key {
  std::string_view name;

  constexpr operator std::string_view() const { return name; }
  operator std::string() const { return std::string(name); }
  friend bool operator==(Key key, std::string_view other) { return key.name == other; }
};

/// Converts a Value to T. A value of another type gives false, zero or an empty result.
template <typename T>
decltype(auto) readAs(const Value& value) {
  if constexpr (std::same_as<T, bool>) return value.isTrue();
  if constexpr (std::same_as<T, std::optional<bool>>) return value.isFlag() ? T(value.isTrue()) : T();
  if constexpr (std::same_as<T, std::int64_t>) return value.integer().value_or(0);
  if constexpr (std::same_as<T, std::optional<std::int64_t>>) return value.integer();
  if constexpr (std::same_as<T, double>) return value.number().value_or(0);
  if constexpr (std::same_as<T, std::optional<double>>) return value.number();
  if constexpr (std::same_as<T, std::string>) return value.text();
  if constexpr (std::same_as<T, Words>) return value.texts();
  if constexpr (std::same_as<T, Value>) return value;
}

template <typename T>
decltype(auto) get(const Value& mapping, Key<T> key) {
  return readAs<T>(mapping[key.name]);
}

/// A mapping that is read and written through typed keys. Entries without a declared key are preserved.
class Record {
 public:
  Record() = default;
  explicit Record(Value mapping) : mapping_(std::move(mapping)) {}

  template <typename T>
  decltype(auto) get(Key<T> key) const {
    return tb::get(mapping_, key);
  }
  /// The unconverted value; null if the key is absent.
  template <typename T>
  const Value& operator[](Key<T> key) const {
    return mapping_[key.name];
  }
  template <typename T>
  void set(Key<T> key, Value value) {
    mapping_.set(key.name, std::move(value));
  }
  template <typename T>
  void erase(Key<T> key) {
    mapping_.erasePath({std::string(key.name)});
  }

  bool isNull() const { return mapping_.isNull(); }
  const Value& toValue() const { return mapping_; }
  bool operator==(const Record&) const = default;

 private:
  Value mapping_;
};

}  // namespace tb
