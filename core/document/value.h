#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tb {

/// Keys from a document's root down to one value.
using Path = std::vector<std::string>;

/// A range of a document's text. Offsets are in bytes; the line and column of its start count from 1, in characters.
struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
  int line = 0;
  int column = 0;
};

/// Where and how a value was written.
struct Source {
  Span span;                   // with its anchor and tag, without the comments after it
  Span key;                    // its key; line 0 unless the value is in a mapping
  Span lastKey;                // a mapping's last key, which may be a merge key
  std::size_t contentEnd = 0;  // where a collection's last value ends; 0 if it is empty
  std::string spelling;        // a plain scalar's original text: "no", "1e-4"
  bool flow = false;           // a collection in brackets
  bool alias = false;
  bool merged = false;  // came into its mapping through "<<"
};

/// A YAML or JSON value. Mappings keep their order. Reading a value as the wrong type gives an empty result instead of
/// throwing, so that untrusted documents are safe to read.
class Value {
 public:
  using List = std::vector<Value>;
  using Map = std::vector<std::pair<std::string, Value>>;

  Value();
  Value(bool flag);
  Value(double number);
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  Value(List items);
  Value(Map entries);
  template <std::integral T>
  Value(T number) : data_(static_cast<std::int64_t>(number)) {}
  template <typename T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}
  template <typename T>
  Value(const std::vector<T>& items) : Value(List(items.begin(), items.end())) {}

  // Defined out of line: inlining the recursive variant adds seconds to the compile time of every file.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  static Value map(Map entries = {}) { return {std::move(entries)}; }
  static Value list(List items = {}) { return {std::move(items)}; }

  bool isNull() const { return std::holds_alternative<std::monostate>(data_); }
  bool isFlag() const { return std::holds_alternative<bool>(data_); }
  bool isInteger() const { return std::holds_alternative<std::int64_t>(data_); }
  bool isFloat() const { return std::holds_alternative<double>(data_); }
  bool isText() const { return std::holds_alternative<std::string>(data_); }
  bool isList() const { return std::holds_alternative<List>(data_); }
  bool isMap() const { return std::holds_alternative<Map>(data_); }

  bool isTrue() const;
  std::optional<std::int64_t> integer() const;
  /// An integer or a float as a double; empty for any other type.
  std::optional<double> number() const;
  const std::string& text() const;
  /// A list's items as strings. An item of another type gives "".
  std::vector<std::string> texts() const;
  const List& items() const;
  const Map& entries() const;

  const Value* find(std::string_view key) const;
  const Value* findPath(const Path& path) const;
  /// The value under `key`; a null Value if there is none.
  const Value& operator[](std::string_view key) const;

  /// Mutators. set(), setPath() and append() first replace a value of another type with an empty mapping or list.
  void set(std::string_view key, Value value);
  void setPath(const Path& path, Value value);
  void append(Value item);
  void erasePath(const Path& path);

  /// Where the value was written; all zeros if it was not parsed from a document.
  const Source& source() const;
  void setSource(Source source);

  /// Compares content, ignoring sources and the order of keys. An integer never equals a float.
  bool operator==(const Value& other) const;

 private:
  Value& slot(std::string_view key);

  std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Map> data_;
  std::shared_ptr<const Source> source_;
};

}  // namespace tb
