#include "core/trace/import/pickle_reader.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/trace/import/byte_stream.h"

namespace tb {
namespace {

class PickleMachine {
 public:
  PickleMachine(const ReadRequest& reading, PickleVisitor& visitor)
      : reading_(reading), visitor_(visitor), stream_(reading.path) {}

  void run() && {
    while (step(static_cast<unsigned char>(take(1)[0]))) {
    }
  }

 private:
  using Kind = PickleValue::Kind;
  static constexpr std::size_t kBlock = std::size_t{1} << 20;

  [[noreturn]] void refuse(std::string_view fault) const {
    throw Error(Error::Kind::Invalid, "not_a_trace", fmt::format("{} {}.", reading_.path.string(), fault),
                "Save the snapshot with torch.cuda.memory._dump_snapshot().");
  }

  /// The next bytes, valid until the next call.
  std::string_view take(std::uint64_t count) {
    if (buffer_.size() - at_ < count) refill(count);
    at_ += count;
    return std::string_view(buffer_).substr(at_ - count, count);
  }

  void refill(std::uint64_t count) {
    if (reading_.stop.stop_requested()) throw Cancelled();
    if (count > 64 * kBlock) refuse("holds a value of more than 64 MiB");
    buffer_.erase(0, std::exchange(at_, 0));
    while (buffer_.size() < count) {
      const std::size_t held = buffer_.size();
      buffer_.resize(held + kBlock);
      buffer_.resize(held + stream_.read(buffer_.data() + held, kBlock));
      if (buffer_.size() == held) refuse("is cut short");
    }
    reading_.onProgress(stream_.progress());
  }

  std::uint64_t unsignedOf(std::size_t bytes) {
    std::uint64_t number = 0;
    for (const char byte : std::views::reverse(take(bytes))) number = number << 8U | static_cast<unsigned char>(byte);
    return number;
  }

  void pushSigned(std::size_t bytes) {
    const std::uint64_t number = unsignedOf(bytes);
    const std::size_t spare = bytes == 0 || bytes >= 8 ? 0 : 64 - 8 * bytes;
    stack_.push_back({Kind::Integer, static_cast<std::int64_t>(number << spare) >> spare});
  }

  void pushText(std::uint64_t length) {
    stack_.push_back({Kind::Text, static_cast<std::int64_t>(visitor_.strings.intern(take(length)))});
  }

  void pushOther(std::uint64_t length) {
    take(length);
    stack_.emplace_back();
  }

  std::size_t popMark() {
    if (marks_.empty() || marks_.back() > stack_.size()) refuse("is damaged");
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  /// Moves the top `count` values into the container under them.
  void fill(std::size_t count, bool isDict) {
    if (count >= stack_.size() || stack_[stack_.size() - count - 1].kind != Kind::Container ||
        (isDict && count % 2 != 0))
      refuse("is damaged");
    const auto container = static_cast<std::size_t>(stack_[stack_.size() - count - 1].value);
    const auto values = std::span(stack_).last(count);
    isDict ? visitor_.addEntries(container, values) : visitor_.addItems(container, values);
    stack_.resize(stack_.size() - count);
  }

  void pushContainer(std::size_t items) {
    if (items > stack_.size()) refuse("is damaged");
    stack_.insert(stack_.end() - static_cast<std::ptrdiff_t>(items), {Kind::Container, containers_++});
    if (items > 0) fill(items, false);
  }

  void remember(std::uint64_t index) {
    if (stack_.empty() || index > memo_.size()) refuse("is damaged");
    (index == memo_.size() ? memo_.emplace_back() : memo_[index]) = stack_.back();
  }

  void recall(std::uint64_t index) {
    if (index >= memo_.size()) refuse("is damaged");
    stack_.push_back(memo_[index]);
  }

  /// Returns false at the end. The comments have the opcodes' names in Python's pickletools.
  bool step(unsigned char opcode) {
    switch (opcode) {
      case '.': return false;                            // STOP
      case 0x80: take(1); break;                         // PROTO
      case 0x95: take(8); break;                         // FRAME
      case '(': marks_.push_back(stack_.size()); break;  // MARK
      case 'N':                                          // NONE
      case 0x88:                                         // NEWTRUE
      case 0x89: pushOther(0); break;                    // NEWFALSE
      case 'G': pushOther(8); break;                     // BINFLOAT
      case 'C': pushOther(unsignedOf(1)); break;         // SHORT_BINBYTES
      case 'B': pushOther(unsignedOf(4)); break;         // BINBYTES
      case 'K':                                          // BININT1
      case 'M': stack_.push_back({Kind::Integer, static_cast<std::int64_t>(unsignedOf(opcode == 'K' ? 1 : 2))}); break;
      case 'J': pushSigned(4); break;               // BININT
      case 0x8A: pushSigned(unsignedOf(1)); break;  // LONG1
      case 0x8C: pushText(unsignedOf(1)); break;    // SHORT_BINUNICODE
      case 'X': pushText(unsignedOf(4)); break;     // BINUNICODE
      case '}':                                     // EMPTY_DICT
      case ']':                                     // EMPTY_LIST
      case ')': pushContainer(0); break;            // EMPTY_TUPLE
      case 0x85:                                    // TUPLE1 to TUPLE3
      case 0x86:
      case 0x87: pushContainer(opcode - 0x84U); break;
      case 't': pushContainer(popMark()); break;  // TUPLE
      case 'a': fill(1, false); break;            // APPEND
      case 'e': fill(popMark(), false); break;    // APPENDS
      case 's': fill(2, true); break;             // SETITEM
      case 'u': fill(popMark(), true); break;     // SETITEMS
      case 0x94: remember(memo_.size()); break;   // MEMOIZE
      case 'q': remember(unsignedOf(1)); break;   // BINPUT
      case 'r': remember(unsignedOf(4)); break;   // LONG_BINPUT
      case 'h': recall(unsignedOf(1)); break;     // BINGET
      case 'j': recall(unsignedOf(4)); break;     // LONG_BINGET
      default: refuse("is a pickle of more than plain data, so it is no allocator snapshot. Nothing in it was run");
    }
    return true;
  }

  const ReadRequest& reading_;
  PickleVisitor& visitor_;
  ByteStream stream_;
  std::string buffer_;
  std::size_t at_ = 0;
  std::vector<PickleValue> stack_;
  std::vector<std::size_t> marks_;
  std::deque<PickleValue> memo_;
  std::int64_t containers_ = 0;
};

}  // namespace

bool beginsAsPickle(std::string_view head) {
  return head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

void readPickle(const ReadRequest& reading, PickleVisitor& visitor) {
  PickleMachine(reading, visitor).run();
}

}  // namespace tb
