#include "core/sharding/pattern.h"

#include <array>
#include <cctype>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "core/base/text.h"

namespace tb::sharding {
namespace {

constexpr std::int64_t kSaneSteps = 2'000;
constexpr std::uint32_t kMaxHeapKib = 16 << 10;

bool isLetter(char c) {
  return std::isalpha(static_cast<unsigned char>(c)) != 0;
}

/// Whether `rest` opens a group that PCRE2 has and Python lacks: a verb, recursion, or a name without the P.
bool opensForeignGroup(std::string_view rest) {
  if (!rest.starts_with("(?")) return rest.starts_with("(*");
  if (rest.starts_with("(?<")) return !rest.starts_with("(?<=") && !rest.starts_with("(?<!");
  return rest.size() > 2 && !contains(":=!#>(-Pimsx", rest.substr(2, 1));
}

/// Translates a Python pattern to PCRE2's syntax, and sets `error` for a construct that only PCRE2 accepts.
std::string fromPython(std::string_view python, std::string& error) {
  std::string pcre;
  std::size_t members = std::string_view::npos;  // where the open character class's members begin
  for (std::size_t at = 0; at < python.size() && error.empty(); ++at) {
    const std::string_view rest = python.substr(at);
    const bool inClass = members != std::string_view::npos;
    if (rest.size() > 1 && rest.front() == '\\') {
      if (isLetter(rest[1]) && !contains("AbBdDsSwWZafnrtvxu", rest.substr(1, 1)))
        error = "Python has no " + std::string(rest.substr(0, 2));
      pcre += rest[1] == 'Z' ? "\\z" : rest.substr(0, 2);
      ++at;
      continue;
    }
    if (inClass && rest.front() == '[') pcre += '\\';  // Python has no [:alpha:]
    if (inClass && rest.front() == ']' && at > members) members = std::string_view::npos;
    if (!inClass && rest.front() == '[') members = at + (rest.starts_with("[^") ? 2 : 1);
    if (!inClass && opensForeignGroup(rest)) error = "Python has no " + std::string(rest.substr(0, 3));
    pcre += rest.front();
    const std::size_t afterBound = rest.starts_with("{,") ? rest.find_first_not_of("0123456789", 2) : rest.size();
    if (!inClass && afterBound < rest.size() && rest[afterBound] == '}') pcre += '0';
  }
  return pcre;
}

int countStep(pcre2_callout_block* /*block*/, void* left) {
  return --*static_cast<std::int64_t*>(left) < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

}  // namespace

struct Pattern::Compiled {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> found{pcre2_match_data_create(1, nullptr),
                                                                            pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits{pcre2_match_context_create(nullptr),
                                                                                   pcre2_match_context_free};
};

Pattern::Pattern(std::string_view python) : compiled_(std::make_unique<Compiled>()) {
  const std::string pcre = fromPython(python, error_);
  if (!error_.empty()) return;
  // PCRE2's start-of-match optimizations would hide a search that Python never finishes.
  constexpr std::uint32_t kOptions =
      PCRE2_UTF | PCRE2_UCP | PCRE2_ALT_BSUX | PCRE2_AUTO_CALLOUT | PCRE2_NO_START_OPTIMIZE;
  int code = 0;
  PCRE2_SIZE offset = 0;
  compiled_->code.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pcre.c_str()), pcre.size(), kOptions, &code, &offset, nullptr));
  pcre2_set_heap_limit(compiled_->limits.get(), kMaxHeapKib);
  if (compiled_->code) return;
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  error_ = reinterpret_cast<const char*>(message.data());
}

Pattern::Pattern(Pattern&& other) noexcept = default;
Pattern::~Pattern() = default;

Pattern::Outcome Pattern::search(std::string_view text, Budget& budget) {
  const std::int64_t allowed = std::min(budget.steps + kSaneSteps, kMaxSteps);
  std::int64_t left = allowed;
  pcre2_set_callout(compiled_->limits.get(), countStep, &left);
  const int result = pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, 0,
                                 compiled_->found.get(), compiled_->limits.get());
  budget.steps += kSaneSteps - (allowed - left);
  if (result >= 0) return Outcome::Hit;
  const bool overLimit = result == PCRE2_ERROR_CALLOUT || result == PCRE2_ERROR_MATCHLIMIT ||
                         result == PCRE2_ERROR_DEPTHLIMIT || result == PCRE2_ERROR_HEAPLIMIT;
  return overLimit ? Outcome::Runaway : Outcome::Miss;
}

std::string escapeForPattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (contains("\\.^$*+?()[]{}|", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace tb::sharding
