#include "core/document/yaml_events.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

std::string_view remedyFor(std::string_view problem, std::string_view context) {
  if (contains(context, "quoted scalar")) return "Close the quote, and double any backslash inside it.";
  if (contains(context, "flow")) return "Check the commas and closing brackets.";
  if (contains(problem, "mapping values")) return "Check the indentation, or quote a value that contains \": \".";
  if (contains(problem, "expected ':'")) return "Put a colon and a space after the key.";
  if (contains(problem, "cannot start any token")) return "Put that value in quotes.";
  return "Check the indentation.";
}

}  // namespace

YamlEvents::YamlEvents(std::string_view text) : text_(text) {
  if (characterCount(text) != text.size()) {
    for (std::uint32_t at = 0; at < text.size(); ++at) {
      if (!continuesCharacter(text[at])) offsets_.push_back(at);
    }
  }
  if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
  const char* bytes = text.empty() ? "" : text.data();
  yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(bytes), text.size());
  yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
}

YamlEvents::~YamlEvents() {
  yaml_event_delete(&event_);
  yaml_parser_delete(&parser_);
}

void YamlEvents::advance() {
  yaml_event_delete(&event_);
  if (yaml_parser_parse(&parser_, &event_) != 0) return;
  throw parser_.error == YAML_READER_ERROR ? encodingFailure() : syntaxFailure();
}

Span YamlEvents::spanOf(const yaml_mark_t& start, const yaml_mark_t& end) const {
  const auto offset = [&](std::size_t index) -> std::size_t {
    if (offsets_.empty()) return std::min(index, text_.size());
    return index < offsets_.size() ? offsets_[index] : text_.size();
  };
  return {offset(start.index), offset(end.index), static_cast<int>(start.line + 1), static_cast<int>(start.column + 1)};
}

ParseFailure YamlEvents::syntaxFailure() const {
  const std::string_view problem = parser_.problem != nullptr ? parser_.problem : "out of memory";
  const std::string_view context = parser_.context != nullptr ? parser_.context : "";
  Span span = spanOf(parser_.problem_mark, parser_.problem_mark);
  if (text_.substr(span.begin).starts_with('\t')) {
    span.end = span.begin + 1;
    return {"syntax", "This line is indented with a tab, which YAML forbids. Use spaces.", span};
  }
  if (text_.substr(span.begin).starts_with("```"))
    return {"syntax", "This is a Markdown fence. Remove that line.", span};
  if (const std::size_t space = text_.substr(0, text_.find('\n', span.begin)).find(":\u00A0");
      space != std::string_view::npos) {
    return {"syntax", "A no-break space follows this colon. Replace it with an ordinary space.", spanAt(text_, space)};
  }
  // An unclosed quote or a key without its colon is only noticed further on.
  if (!context.empty() && (span.begin == text_.size() || contains(problem, "expected ':'"))) {
    span = spanOf(parser_.context_mark, parser_.context_mark);
  }
  span.end = std::min(text_.find('\n', span.begin), text_.size());
  return {"syntax", fmt::format("This cannot be parsed: {}. {}", problem, remedyFor(problem, context)), span};
}

ParseFailure YamlEvents::encodingFailure() const {
  return {"encoding", fmt::format("This is not UTF-8 text: {}. Save the file as UTF-8.", parser_.problem),
          spanAt(text_, parser_.problem_offset)};
}

}  // namespace tb
