#pragma once

#include <cstdint>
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

}  // namespace tb
