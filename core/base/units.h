#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tb {

/// Stands for a figure that was not measured.
inline constexpr std::string_view kNotMeasured = "–";

/// One unit and number of decimals, for a whole column.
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
/// "81.9M".
std::string formatCount(double count);
/// "81,912,576".
std::string formatExactCount(std::int64_t count);
/// "1.85", without the sign for "times".
std::string formatRatio(double ratio);
/// "1:05".
std::string formatClock(double seconds);

/// "20ms", "90", "10m", "1h30m": a bare number is seconds. Empty unless it is positive.
std::optional<double> parseSeconds(std::string_view text);
/// "500MB", "24GiB", "24G", which is GiB too. Empty unless it is positive and has a unit.
std::optional<double> parseBytes(std::string_view text);

}  // namespace tb
