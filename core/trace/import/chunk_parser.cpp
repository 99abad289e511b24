// Without this, simdjson turns each of its internal assumptions into an assertion in the innermost loop.
#ifndef NDEBUG
#define NDEBUG
#endif

#include "core/trace/import/chunk_parser.h"

#include <cstring>
#include <deque>

#include <simdjson.h>

#include "core/trace/import/json_repair.h"
#include "core/trace/store/arguments.h"

namespace tb {
namespace {

namespace json = simdjson::ondemand;

static_assert(EventChunk::kAfter > simdjson::SIMDJSON_PADDING);

/// Compares the key just after an opening quote with `wanted`. The padding makes reading past a shorter one safe.
template <std::size_t N>
bool keyIs(const char* key, const char (&wanted)[N]) {
  return std::memcmp(key, wanted, N - 1) == 0 && key[N - 1] == '"';
}

/// Whether an argument differs for every event, and is dropped so that equal sets can be stored once. Links replace the
/// ids, and bandwidth follows from the size.
bool onlyNumbersTheEvent(const char* key) {
  switch (key[0]) {
    case 'E': return keyIs(key, "External id") || keyIs(key, "Ev Idx");
    case 'R': return keyIs(key, "Record function id");
    case 'P': return keyIs(key, "Python id") || keyIs(key, "Python parent id");
    case 'F': return keyIs(key, "Fwd thread id");
    case 'c': return keyIs(key, "cbid");
    case 'e': return keyIs(key, "external id") || keyIs(key, "external ts");
    case 'm': return keyIs(key, "memory bandwidth (GB/s)");
    case 'q': return keyIs(key, "queued");
    case 'w': return keyIs(key, "wait_on_cuda_event_record_corr_id");
    default: return false;
  }
}

std::string_view withoutTrailingSpace(std::string_view text) {
  while (!text.empty() && isJsonSpace(text.back())) text.remove_suffix(1);
  return text;
}

/// Whether a token is an unquoted word such as inf, NaN or N/A, which Kineto has written in place of numbers.
bool isBareWord(std::string_view token) {
  const char first = token[0] == '-' && token.size() > 1 ? token[1] : token[0];
  return first > '9' && first != '[' && first != '{' && !token.starts_with("true") && !token.starts_with("false") &&
         !token.starts_with("null");
}

}  // namespace

class ChunkParser::State {
 public:
  ChromeEventReader reader;
  ParseReport report;

  void parse(EventChunk& chunk) {
    reader.sink().startPart(chunk.number);
    const std::string_view text = chunk.text();
    hasEscapes_ = text.find('\\') != std::string_view::npos;
    const std::size_t done = chunk.isLast ? 0 : parseAsArray(chunk);
    hasEscapes_ = true;
    parseOneByOne(text.substr(done), chunk.isLast);
  }

 private:
  /// The fast path: parses the chunk as one JSON array. Returns the number of bytes consumed.
  std::size_t parseAsArray(EventChunk& chunk) {
    char* text = chunk.data();
    text[-1] = '[';
    text[chunk.size] = ']';
    const char* current = text;
    try {
      json::document document = parser_.iterate(text - 1, chunk.size + 2, chunk.size + 1 + EventChunk::kAfter);
      bool pending = false;  // an event is taken only once the parser has got past it
      for (auto element : document.get_array()) {
        json::value value = element.value();
        if (pending) take();
        current = value.raw_json_token().data();
        read(value.get_object());
        pending = true;
      }
      if (document.current_location().error() == simdjson::OUT_OF_BOUNDS) {
        if (pending) take();
        return chunk.size;
      }
    } catch (const simdjson::simdjson_error&) {  // NOLINT(bugprone-empty-catch): the caller goes on from that event
    }
    return std::min(chunk.size, static_cast<std::size_t>(current - text));
  }

  void parseOneByOne(std::string_view text, bool isLast) {
    bool lost = false;  // outside the array, or in something malformed: only a sure event ends that
    bool ended = false;
    for (std::size_t at = 0; at < text.size();) {
      const char c = text[at];
      if (c == '{' && (!lost || startsWithEvent(text.substr(at)))) {
        report.overrun |= ended;
        RepairedObject object = repairObject(text.substr(at));
        if (object.state == RepairedObject::State::Cut && isLast) {
          report.cutInEvent = true;
          return;
        }
        lost = object.state != RepairedObject::State::Whole;
        if (lost || !parseRepaired(object)) ++report.skipped;
        at += lost ? 1 : object.length;
        continue;
      }
      if (c == ']' && (!lost || closesArray(text, at))) {
        report.overrun |= !lost && !isLast;  // a chunk is cut only between two events
        ended |= !lost;
        if (isLast && !std::exchange(report.closed, true)) report.tail = text.substr(at + 1);
        lost = true;
      } else if (!lost && c != ',' && !isJsonSpace(c)) {
        ++report.skipped;
        lost = true;
      }
      ++at;
    }
  }

  /// Guesses from a preceding brace whether this bracket ends the array, for when the last event is malformed.
  static bool closesArray(std::string_view text, std::size_t bracket) {
    return withoutTrailingSpace(text.substr(0, bracket)).ends_with('}');
  }

  bool parseRepaired(RepairedObject& object) {
    const std::size_t size = object.json.size();
    object.json.append(simdjson::SIMDJSON_PADDING, ' ');
    try {
      json::document document = parser_.iterate(object.json.data(), size, object.json.size());
      read(document.get_object());
    } catch (const simdjson::simdjson_error&) {
      return false;
    }
    mended_ |= object.changed;
    take();
    return true;
  }

  void take() {
    if (event_.phase != 0) ++report.events;
    if (!reader.take(event_)) {
      ++report.skipped;
    } else if (mended_) {
      ++report.repaired;
    }
  }

  void read(json::object object) {
    event_ = {};
    mended_ = false;
    decodedCount_ = 0;
    for (simdjson::simdjson_result<json::field> entry : object) {
      json::field field = std::move(entry).take_value();
      const char* key = field.key().raw();
      json::value& value = field.value();
      if (keyIs(key, "ph")) {
        const std::string_view phase = value.raw_json_token();
        event_.phase = phase.size() > 2 ? phase[1] : '?';
        if (event_.phase == 'f' || event_.phase == 's') return;  // flows are half of a file, and repeat the ids
      } else if (keyIs(key, "cat")) {
        event_.category = textOf(value);
      } else if (keyIs(key, "name")) {
        event_.name = textOf(value);
      } else if (keyIs(key, "pid")) {
        event_.process = textOf(value);
      } else if (keyIs(key, "tid")) {
        event_.thread = textOf(value);
      } else if (keyIs(key, "ts")) {
        event_.time = textOf(value);
      } else if (keyIs(key, "dur")) {
        event_.duration = textOf(value);
      } else if (keyIs(key, "args")) {
        if (value.raw_json_token().starts_with('{')) readArguments(value.get_object());
      } else if (keyIs(key, "id") || keyIs(key, "id2")) {
        event_.id = textOf(value);
      }
    }
  }

  void readArguments(json::object object) {
    arguments_.clear();
    for (simdjson::simdjson_result<json::field> entry : object) {
      json::field field = std::move(entry).take_value();
      const char* key = field.key().raw();
      json::value& value = field.value();
      const std::string_view token = value.raw_json_token();
      mended_ |= isBareWord(token);
      if (onlyNumbersTheEvent(key)) continue;
      if (keyIs(key, "correlation")) {
        event_.correlation = textOf(value);
      } else if (keyIs(key, "Addr")) {
        event_.address = textOf(value);
      } else if (keyIs(key, "Sequence number")) {
        event_.sequenceNumber = textOf(value);
      } else {
        const char* keyEnd = token.data() - 1;
        while (*keyEnd != '"') --keyEnd;
        const std::string_view name = decoded({key, keyEnd});
        const std::string_view text = textOf(value);
        if (keyIs(key, "graph id") || keyIs(key, "graph node id")) event_.fromGraph |= text != "0" && text != "null";
        appendArgument(arguments_, name, text);
      }
    }
    event_.arguments = arguments_;
  }

  /// A string's content, or any other value as it is written: ids and times come as either.
  std::string_view textOf(json::value& value) {
    const std::string_view token = withoutTrailingSpace(value.raw_json_token());
    if (token.size() >= 2 && token[0] == '"') return decoded(token.substr(1, token.size() - 2));
    if (token == "[") return withoutTrailingSpace(value.get_array().value().raw_json());
    if (token == "{") return withoutTrailingSpace(value.get_object().value().raw_json());
    return token;
  }

  std::string_view decoded(std::string_view raw) {
    if (!hasEscapes_ || raw.find('\\') == std::string_view::npos) return raw;
    if (decodedCount_ == decoded_.size()) decoded_.emplace_back();
    std::string& text = decoded_[decodedCount_++];
    mended_ |= !unescapeJson(raw, text);
    return text;
  }

  json::parser parser_;
  ChromeEvent event_;
  std::string arguments_;
  std::deque<std::string> decoded_;  // the first decodedCount_ belong to event_
  std::size_t decodedCount_ = 0;
  bool hasEscapes_ = true;
  bool mended_ = false;
};

ChunkParser::ChunkParser() : state_(std::make_unique<State>()) {}
ChunkParser::~ChunkParser() = default;

void ChunkParser::parse(EventChunk& chunk) {
  state_->parse(chunk);
}
ChromeEventReader& ChunkParser::reader() {
  return state_->reader;
}
const ParseReport& ChunkParser::report() const {
  return state_->report;
}

}  // namespace tb
