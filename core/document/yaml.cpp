#include "core/document/yaml.h"

#include "core/base/text.h"
#include "core/document/scalar.h"

namespace tb {

std::string toYamlLine(const Value& value) {
  Words parts;
  for (const Value& item : value.items()) parts.push_back(toYamlLine(item));
  for (const auto& [key, item] : value.entries()) parts.push_back(scalarToYaml(key) + ": " + toYamlLine(item));
  if (value.isList()) return "[" + join(parts, ", ") + "]";
  return value.isMap() ? "{" + join(parts, ", ") + "}" : scalarToYaml(value);
}

std::string toYaml(const Value& value, std::size_t indent, std::size_t step) {
  const std::string margin(indent, ' ');
  if (value.entries().empty()) return margin + toYamlLine(value) + "\n";
  std::string out;
  for (const auto& [key, item] : value.entries()) {
    out += margin + scalarToYaml(key) + ":";
    out += item.entries().empty() ? " " + toYamlLine(item) + "\n" : "\n" + toYaml(item, indent + step, step);
  }
  return out;
}

}  // namespace tb
