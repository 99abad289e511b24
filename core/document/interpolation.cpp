#include "core/document/interpolation.h"

#include "core/base/text.h"
#include "core/document/scalar.h"
#include "core/document/scripts/variables.h"

namespace tb {
namespace {

class Interpolator {
 public:
  Interpolator(const Value& root, std::set<std::string>& referenced) : root_(root), referenced_(referenced) {}

  /// `at` is the path of `value`, and `hops` the number of references that led to it.
  Value resolve(const Value& value, const Path& at, int hops) {
    if (hops > 0) budget_ -= 1 + std::ssize(value.text());
    if (budget_ < 0) return value;
    Value resolved = value.isText()   ? resolveText(value.text(), at, hops)
                     : value.isList() ? resolveList(value, at, hops)
                     : value.isMap()  ? resolveMapping(value, at, hops)
                                      : value;
    resolved.setSource(value.source());
    return resolved;
  }

 private:
  static constexpr int kMaxHops = 16;

  Value resolveList(const Value& list, Path at, int hops) {
    at.emplace_back();
    Value::List items;
    for (const Value& item : list.items()) items.push_back(resolve(item, at, hops));
    return items;
  }

  Value resolveMapping(const Value& mapping, Path at, int hops) {
    at.emplace_back();
    Value::Map entries;
    for (const auto& [key, value] : mapping.entries()) {
      at.back() = key;
      entries.emplace_back(key, resolve(value, at, hops));
    }
    return entries;
  }

  Value resolveText(const std::string& text, const Path& at, int hops) {
    if (!contains(text, "${") || contains(text, "\\${")) return text;
    if (text.starts_with("${") && text.find('}') == text.size() - 1)  // a whole value keeps its type
      return follow(std::string_view(text).substr(2, text.size() - 3), at, hops).value_or(text);
    return expandVariables(text, false, [&](std::string_view name) -> std::optional<std::string> {
      if (!contains(text, "${" + std::string(name) + "}")) return std::nullopt;  // $NAME is plain text to OmegaConf
      const auto found = follow(name, at, hops);
      return found && !found->isList() && !found->isMap() ? std::optional(spelling(*found)) : std::nullopt;
    });
  }

  std::optional<Value> follow(std::string_view reference, const Path& at, int hops) {
    reference = trimmed(reference);
    const std::size_t up = std::min(reference.find_first_not_of('.'), reference.size());
    if (hops >= kMaxHops || up > at.size()) return std::nullopt;
    budget_ -= std::ssize(root_.entries());
    if (budget_ < 0) return std::nullopt;
    Path path(at.begin(), up == 0 ? at.begin() : at.end() - static_cast<std::ptrdiff_t>(up));
    for (std::string& key : split(reference.substr(up), '.')) path.push_back(std::move(key));
    const Value* found = root_.findPath(path);
    if (found == nullptr) return std::nullopt;
    referenced_.insert(join(path, "."));
    return resolve(*found, path, hops + 1);
  }

  const Value& root_;
  std::set<std::string>& referenced_;
  std::ptrdiff_t budget_ = 1'000'000;  // references can multiply, as YAML's aliases do
};

}  // namespace

Value resolveInterpolations(const Value& root, std::set<std::string>& referenced) {
  return Interpolator(root, referenced).resolve(root, {}, 0);
}

}  // namespace tb
