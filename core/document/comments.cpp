#include "core/document/comments.h"

#include <algorithm>

namespace tb {
namespace {

void collectScalars(const Value& value, std::vector<Span>& spans) {
  const Source& source = value.source();
  if (source.merged) return;
  if (source.key.line != 0) spans.push_back(source.key);
  if (source.alias || !(value.isMap() || value.isList())) {
    spans.push_back(source.span);
    return;
  }
  for (const Value& item : value.items()) collectScalars(item, spans);
  for (const auto& entry : value.entries()) collectScalars(entry.second, spans);
}

}  // namespace

std::vector<std::string_view> commentsOf(std::string_view text, const Document& document) {
  std::vector<Span> scalars;  // outside these, a comment marker always starts a comment
  collectScalars(document.root, scalars);
  std::sort(scalars.begin(), scalars.end(), [](const Span& a, const Span& b) { return a.begin < b.begin; });
  std::vector<std::string_view> comments;
  auto next = scalars.begin();
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (next != scalars.end() && at >= next->begin) {
      at = std::max(at, (next++)->end);
    } else if (rest.starts_with(document.json ? "//" : "#")) {
      at += comments.emplace_back(rest.substr(0, rest.find('\n'))).size();
    } else if (document.json && rest.starts_with("/*")) {
      at += comments.emplace_back(rest.substr(0, std::min(rest.find("*/", 2), rest.size()) + 2)).size();
    } else {
      ++at;
    }
  }
  return comments;
}

}  // namespace tb
