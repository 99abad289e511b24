#include "core/document/diagnostic.h"

#include "core/base/text.h"

namespace tb {

const Diagnostic* firstError(const Diagnostics& diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.severity == Severity::Error) return &diagnostic;
  }
  return nullptr;
}

bool startsWith(const Path& path, const Path& prefix) {
  return path.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), path.begin());
}

Span markedSpan(const Value& value) {
  const Source& source = value.source();
  const bool written = !value.isMap() && (!value.isList() || source.flow) && source.span.end > source.span.begin;
  return written || source.key.line == 0 ? source.span : source.key;
}

Span spanAt(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const int line = static_cast<int>(std::count(before.begin(), before.end(), '\n')) + 1;
  const int column = static_cast<int>(characterCount(before.substr(before.rfind('\n') + 1))) + 1;
  return {before.size(), before.size(), line, column};
}

Value toValue(const Diagnostic& diagnostic) {
  return Value::map({{"severity", diagnostic.severity == Severity::Error ? "error" : "warning"},
                     {"code", diagnostic.code},
                     {"message", diagnostic.message},
                     {"path", join(diagnostic.path, ".")},
                     {"line", std::max(1, diagnostic.span.line)},
                     {"column", std::max(1, diagnostic.span.column)},
                     {"fix", diagnostic.fix ? Value(diagnostic.fix->title) : Value()},
                     {"fix_is_safe", diagnostic.fix && diagnostic.fix->safe}});
}

}  // namespace tb
