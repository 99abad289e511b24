#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tb {

/// The placeholder for a figure that was not measured.
inline constexpr std::string_view kNotMeasured = "–";

/// Formats numbers with a fixed unit and number of decimals, so that a whole column matches.
struct Scale {
  double divisor = 1;
  std::string_view unit;
  int decimals = 0;

  std::string operator()(double value) const;
};

/// The scale that shows this value with three significant digits.
Scale durationScale(double nanoseconds);
Scale byteScale(double bytes);

std::string formatDuration(double nanoseconds);
std::string formatMilliseconds(double milliseconds);
std::string formatSeconds(double seconds);
std::string formatBytes(double bytes);
/// Abbreviates a count: "81.9M".
std::string formatCount(double count);
/// Adds thousands separators: "81,912,576".
std::string formatExactCount(std::int64_t count);
/// Formats a ratio without the "×": "1.85".
std::string formatRatio(double ratio);
/// Formats minutes and seconds: "1:05".
std::string formatClock(double seconds);

/// Parses a duration such as "20ms", "10m" or "1h30m"; a bare number is seconds. Empty unless it is valid and positive.
std::optional<double> parseSeconds(std::string_view text);
/// Parses a size such as "500MB", "24GiB" or "24G" (also GiB). Empty unless it is positive and has a unit.
std::optional<double> parseBytes(std::string_view text);

}  // namespace tb
