#include "core/trace/nvtx/range_label.h"

#include <algorithm>
#include <charconv>

namespace tb {
namespace {

constexpr std::string_view kSequence = ", seq = ";
constexpr std::string_view kSizes = ", sizes = ";
constexpr std::string_view kOperatorId = ", op_id = ";
constexpr int kMostDigits = 19;  // of an int64; a JSON reader refuses a number that is long enough
constexpr std::size_t kNone = std::string_view::npos;

/// The nested list of whole numbers at the start of `text`. Empty unless it is valid JSON, as it is written unquoted.
std::string_view leadingList(std::string_view text) {
  int depth = 0;
  int digits = 0;
  char previous = ',';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool wantsValue = previous == ',' || previous == '[';
    if (c == ' ' && previous == ',') continue;
    if (c == '[' && wantsValue) {
      ++depth;
    } else if (c == ']' && previous != ',') {
      if (--depth == 0) return text.substr(0, at + 1);
    } else if (c >= '0' && c <= '9' && depth > 0 && previous != ']' && previous != 'z') {
      digits = wantsValue ? 1 : digits + 1;
      if (digits > kMostDigits) break;
      previous = c == '0' && wantsValue ? 'z' : '1';  // nothing may follow a leading zero
      continue;
    } else if (c != ',' || wantsValue) {
      break;
    }
    previous = c;
  }
  return {};
}

}  // namespace

std::string_view RangeLabel::module() const {
  constexpr std::string_view kPrefix = "nn.Module: ";
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : std::string_view();
}

RangeLabel parseLabel(std::string_view text) {
  const std::size_t sequence = text.find(kSequence);
  const std::size_t sizes = text.find(kSizes);
  const std::size_t fields = std::min({sequence, sizes, text.find(kOperatorId)});
  RangeLabel label;
  label.name = text.substr(0, fields);
  if (sequence != kNone) {
    std::from_chars(text.data() + sequence + kSequence.size(), text.data() + text.size(), label.sequence);
  }
  if (sizes != kNone) label.sizes = leadingList(text.substr(sizes + kSizes.size()));
  // PyTorch labels record_function's ranges in the same way; only their names tell them apart.
  const bool hasNamespace = label.name.find("::") != kNone && !label.name.starts_with("FSDP::");
  label.isOperator = fields != kNone && label.module().empty() &&
                     (label.sequence >= 0 || hasNamespace || label.name.starts_with("triton_"));
  return label;
}

}  // namespace tb
