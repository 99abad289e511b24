#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tb::sharding {

/// A regular expression in Python's syntax, run on PCRE2. Not for several threads at once.
class Pattern {
 public:
  enum class Outcome { Miss, Hit, Runaway };

  /// Work is counted in steps, not in time, so that the verdict is the same on any machine. Searches draw on one of
  /// these: each adds what a sane pattern needs, and may take up to kMostSteps.
  struct Budget {
    std::int64_t steps = 20'000'000;
  };
  static constexpr std::int64_t kMostSteps = 2'000'000;

  explicit Pattern(std::string_view python);
  Pattern(Pattern&& other) noexcept;
  ~Pattern();

  /// Why it cannot be compiled; empty if it can.
  const std::string& error() const { return error_; }
  /// As re.search. The pattern must have no error.
  Outcome search(std::string_view text, Budget& budget);

 private:
  struct Compiled;

  std::unique_ptr<Compiled> compiled_;
  std::string error_;
};

/// Matches this very text.
std::string escapeForPattern(std::string_view text);

}  // namespace tb::sharding
