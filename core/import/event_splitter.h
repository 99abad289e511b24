#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace tb {

/// Cuts the objects out of a Chrome trace's event array as its text streams by, so that the file is never in memory
/// whole and one malformed event costs only itself.
class EventSplitter {
 public:
  /// An event's text is followed by this many readable bytes, as simdjson requires.
  static constexpr std::size_t kPadding = 64;
  static constexpr std::size_t kMostEventBytes = std::size_t{64} << 20;

  explicit EventSplitter(std::function<void(std::string_view event)> onEvent) : onEvent_(std::move(onEvent)) {}

  /// Throws Error if one event is over the limit.
  void feed(std::string_view bytes);

  bool foundArray() const { return stage_ != Stage::Start && stage_ != Stage::Header; }
  /// The format lets a bare array end without its bracket.
  bool endedCleanly() const { return stage_ == Stage::Done || (bareArray_ && depth_ == 0); }

 private:
  enum class Stage { Start, Header, Events, Done };

  void findArray();
  void splitEvents();

  std::function<void(std::string_view)> onEvent_;
  std::string pending_;      // from the start of the event that is not yet whole
  std::size_t scanned_ = 0;  // of pending_
  Stage stage_ = Stage::Start;
  int depth_ = 0;
  bool inString_ = false;
  bool bareArray_ = false;
};

}  // namespace tb
