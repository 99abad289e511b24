#include "core/base/secrets.h"

#include <memory>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace tb {
namespace {

constexpr const char* kSecret =
    // A string literal assigned to a name such as HF_TOKEN or api_key.
    R"((?i:(?:(?<!pad_|eos_|bos_|unk_|sep_|cls_|mask_)token|secret|passw(?:or)?d|pwd|credentials?|authorization)"
    R"(|(?:api|access|private|secret)_?key)["'\]]{0,2}\s{0,9}(?::\s?str\s?)?[=:,]\s{0,9}[bfr]?["'])\K[^"'\n]++)"
    // The credentials in a URL.
    R"(|://\K[^\s/@"']++(?=@))"
    // Tokens with a known prefix, and any long run of both letters and digits that is no part of a path or a name.
    R"(|\b(?:hf_|gh[pousr]_|github_pat_|sk-|xox[a-z]-|glpat-|AKIA)[\w-]{16,}+)"
    R"(|(?<![\w/])(?=(?:[A-Za-z]*+\d){3})(?=\d*+[A-Za-z])[A-Za-z\d]{24,}+(?![\w/]))";

PCRE2_SPTR bytesOf(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.data());
}

}  // namespace

std::string withoutSecrets(std::string_view text) {
  static const auto pattern = [] {
    int error = 0;
    PCRE2_SIZE offset = 0;
    return std::unique_ptr<pcre2_code, void (*)(pcre2_code*)>(
        pcre2_compile(bytesOf(kSecret), PCRE2_ZERO_TERMINATED, 0, &error, &offset, nullptr), pcre2_code_free);
  }();
  if (text.empty()) return {};
  std::string masked(kMask.size() * text.size() + 1, '\0');
  PCRE2_SIZE size = masked.size();
  const int count =
      pcre2_substitute(pattern.get(), bytesOf(text), text.size(), 0, PCRE2_SUBSTITUTE_GLOBAL, nullptr, nullptr,
                       bytesOf(kMask), kMask.size(), reinterpret_cast<PCRE2_UCHAR*>(masked.data()), &size);
  return count < 0 ? std::string(kMask) : masked.substr(0, size);
}

}  // namespace tb
