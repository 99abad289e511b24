#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tb::sharding {

/// A regular expression in Python's syntax, run on PCRE2. Not thread-safe.
class Pattern {
 public:
  enum class Outcome { Miss, Hit, Runaway };

  /// A limit on backtracking, shared by many searches. It counts steps, not time, so that all machines agree. Each
  /// search adds what a sane pattern needs, and may spend up to kMaxSteps.
  struct Budget {
    std::int64_t steps = 20'000'000;
  };
  static constexpr std::int64_t kMaxSteps = 2'000'000;

  explicit Pattern(std::string_view python);
  Pattern(Pattern&& other) noexcept;
  ~Pattern();

  /// Why the pattern cannot be compiled; empty if it can.
  const std::string& error() const { return error_; }
  /// Searches the text as re.search does. The pattern must have no error.
  Outcome search(std::string_view text, Budget& budget);

 private:
  struct Compiled;

  std::unique_ptr<Compiled> compiled_;
  std::string error_;
};

/// Escapes the text so that it matches literally, as re.escape does.
std::string escapeForPattern(std::string_view text);

}  // namespace tb::sharding
