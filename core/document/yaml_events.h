#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <yaml.h>

#include "core/document/diagnostic.h"

namespace tb {

/// Thrown to abort parsing; parseDocument() turns it into Document::error.
struct ParseFailure : std::exception {
  ParseFailure(std::string code, std::string message, Span span)
      : diagnostic{.code = std::move(code), .message = std::move(message), .span = span} {}
  Diagnostic diagnostic;
};

/// Wraps libyaml's event parser, giving byte offsets and readable error messages. The text must outlive it.
class YamlEvents {
 public:
  explicit YamlEvents(std::string_view text);
  ~YamlEvents();
  YamlEvents(const YamlEvents&) = delete;
  YamlEvents& operator=(const YamlEvents&) = delete;

  /// Moves to the next event. Throws ParseFailure.
  void advance();
  const yaml_event_t& current() const { return event_; }
  Span span() const { return spanOf(event_.start_mark, event_.end_mark); }

 private:
  Span spanOf(const yaml_mark_t& start, const yaml_mark_t& end) const;
  ParseFailure syntaxFailure() const;
  ParseFailure encodingFailure() const;

  std::string_view text_;
  std::vector<std::uint32_t> offsets_;  // each character's byte offset, as libyaml counts characters; empty for ASCII
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

}  // namespace tb
