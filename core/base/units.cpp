#include "core/base/units.h"

#include <charconv>
#include <cmath>
#include <initializer_list>

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

int decimalsFor(double value) {
  return value < 0.9995 ? 3 : value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
}

/// Picks the unit that suits the rounded value, so there is never a "1000 ms". The smallest unit gets no decimals.
Scale pickScale(double value, double step, std::initializer_list<std::string_view> units) {
  Scale scale;
  for (const std::string_view& unit : units) {
    scale.unit = unit;
    if (std::abs(value) / scale.divisor < 999.5 || &unit == units.end() - 1) break;
    scale.divisor *= step;
  }
  scale.decimals = scale.divisor == 1 ? 0 : decimalsFor(std::abs(value) / scale.divisor);
  return scale;
}

}  // namespace

std::string Scale::operator()(double value) const {
  return fmt::format("{:.{}f}{}", value / divisor, decimals, unit);
}

Scale durationScale(double nanoseconds) {
  return pickScale(nanoseconds, 1000, {" ns", " µs", " ms", " s"});
}
Scale byteScale(double bytes) {
  return pickScale(bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string formatDuration(double nanoseconds) {
  return durationScale(nanoseconds)(nanoseconds);
}
std::string formatMilliseconds(double milliseconds) {
  return formatDuration(milliseconds * 1e6);
}
std::string formatSeconds(double seconds) {
  return formatDuration(seconds * 1e9);
}
std::string formatBytes(double bytes) {
  return byteScale(bytes)(bytes);
}
std::string formatCount(double count) {
  return pickScale(count, 1000, {"", "K", "M", "B", "T"})(count);
}

std::string formatExactCount(std::int64_t count) {
  std::string digits = std::to_string(count);
  const std::size_t sign = count < 0 ? 1 : 0;
  for (std::size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string formatRatio(double ratio) {
  return fmt::format("{:.{}f}", ratio, ratio >= 0.1 && ratio < 1 ? 2 : decimalsFor(ratio));
}

std::string formatClock(double seconds) {
  const auto whole = static_cast<std::int64_t>(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

namespace {

using Units = std::initializer_list<std::pair<std::string_view, double>>;

/// Parses and sums a sequence of numbers with units, such as "1h30m".
std::optional<double> parseQuantity(std::string_view given, Units units) {
  const std::string text = lowered(given);
  double sum = 0;
  for (std::string_view rest = trimmed(text); !rest.empty();) {
    double number = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    const std::string_view word = rest.substr(0, rest.find_first_of("0123456789."));
    const auto* unit =
        std::find_if(units.begin(), units.end(), [&](const auto& one) { return one.first == trimmed(word); });
    if (error != std::errc() || unit == units.end() || number < 0) return std::nullopt;
    sum += number * unit->second;
    rest.remove_prefix(word.size());
  }
  return sum > 0 && sum < 1e18 ? std::optional(sum) : std::nullopt;
}

}  // namespace

std::optional<double> parseSeconds(std::string_view text) {
  return parseQuantity(
      text, {{"", 1}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
}

std::optional<double> parseBytes(std::string_view text) {
  return parseQuantity(text, {{"b", 1},
                              {"kb", 1e3},
                              {"mb", 1e6},
                              {"gb", 1e9},
                              {"tb", 1e12},
                              {"kib", 0x1p10},
                              {"mib", 0x1p20},
                              {"gib", 0x1p30},
                              {"tib", 0x1p40},
                              {"k", 0x1p10},
                              {"m", 0x1p20},
                              {"g", 0x1p30},
                              {"t", 0x1p40}});
}

}  // namespace tb
