#include "core/tables/table.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

using Unit = TableColumn::Unit;

Scale scaleOf(const Table& table, std::size_t column) {
  double largest = 0;
  bool fractional = false;
  constexpr std::ptrdiff_t kFirstRows = 10;
  std::ptrdiff_t shortInFirstRows = 0;
  for (const TableRow& row : table.rows) {
    if (const auto& number = row.cells[column].number) {
      if (&row - table.rows.data() < kFirstRows && *number != 0 && std::abs(*number) < 1e5) ++shortInFirstRows;
      largest = std::max(largest, std::abs(*number));
      fractional |= *number != std::floor(*number);
    }
  }
  if (table.columns[column].unit == Unit::Count) return {1, "", fractional ? 1 : 0};
  // Rows differ by orders of magnitude, so the unit is kept small, and the largest gets more digits than it needs.
  if (largest < 1e4) return {1e3, " µs", 2};
  if (largest < 1e6 || (largest < 1e8 && shortInFirstRows > kFirstRows / 2)) return {1e3, " µs", 1};
  return largest < 1e11 ? Scale{1e6, " ms", largest < 1e9 ? 3 : 1} : Scale{1e9, " s", 2};
}

Value exported(const TableCell& cell, Unit unit) {
  const auto& number = cell.number;
  if (!number) return cell.text.empty() && unit != Unit::Text ? Value() : cell.text;
  if (unit == Unit::Time || unit == Unit::Change) return microseconds(*number);
  const bool isWhole = *number == std::floor(*number) && std::abs(*number) < 9e18;
  return (unit == Unit::Count || unit == Unit::Bytes) && isWhole ? Value(std::llround(*number)) : Value(*number);
}

std::string csvText(const std::string& text, char separator) {
  constexpr std::string_view kStartsFormula = "=+-@";
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool risky = first != 0 ? !text.empty() : kStartsFormula.find(text[0]) != std::string_view::npos;
  // A spreadsheet may split at semicolons and tabs too, and the rest would then begin a cell.
  if (!risky && text.find_first_of(std::string("\",;\t\r\n") + separator) == std::string::npos) return text;
  std::string quoted = risky ? "\"'" : "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

Table Table::withHeadings(const Words& headings) {
  Table table;
  for (const std::string& heading : headings) {
    const bool figures = heading.starts_with('>');
    table.columns.push_back({"", heading.substr(figures ? 1 : 0), figures ? Unit::Figure : Unit::Text});
  }
  return table;
}

void Table::addRow(const Words& cells, Emphasis emphasis) {
  rows.push_back({.cells = {cells.begin(), cells.end()}, .emphasis = emphasis});
}

CellFormat::CellFormat(const Table& table)
    : firstShown_(static_cast<std::size_t>(std::ranges::find_if(table.columns, &TableColumn::isShown) -
                                           table.columns.begin())) {
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    units_.push_back(table.columns[column].unit);
    scales_.push_back(scaleOf(table, column));
  }
}

std::string CellFormat::operator()(const TableRow& row, std::size_t column) const {
  const auto& [text, number] = row.cells[column];
  if (!number) {
    if (units_[column] >= Unit::Count || (units_[column] == Unit::OptionalText && text.empty()))
      return std::string(kNotMeasured);
    return column == firstShown_ ? std::string(2 * static_cast<std::size_t>(row.depth), ' ') + text : text;
  }
  // These span too many orders of magnitude to share a unit.
  if (units_[column] == Unit::Bytes) return (*number < 0 ? "−" : "") + formatBytes(std::abs(*number));
  if (units_[column] == Unit::Rate)
    return fmt::format("{:.{}f}", *number, *number > 0 && *number < 0.1 ? 4 : *number < 10 ? 2 : *number < 100 ? 1 : 0);
  const Scale& scale = scales_[column];
  if (units_[column] == Unit::Share) return fmt::format("{:.1f}%", *number * 100);
  if (units_[column] == Unit::Count && scale.decimals == 0) return formatExactCount(std::llround(*number));
  const char* sign = *number < 0 ? "−" : *number > 0 && units_[column] == Unit::Change ? "+" : "";
  return sign + scale(std::abs(*number));
}

const TableCell& cellOf(const Table& table, std::size_t row, std::string_view key) {
  const auto column = std::ranges::find(table.columns, key, &TableColumn::key);
  return table.rows.at(row).cells.at(static_cast<std::size_t>(column - table.columns.begin()));
}

Value microseconds(double nanoseconds) {
  const std::int64_t whole = std::llround(nanoseconds);
  return whole % 1000 == 0 ? Value(whole / 1000) : Value(static_cast<double>(whole) / 1000);
}

Value toValue(const Table& table, std::size_t most) {
  Value::List rows;
  for (std::size_t row = 0; row < std::min(most, table.rows.size()); ++row) {
    Value::Map entries;
    for (std::size_t column = 0; column < table.columns.size(); ++column)
      entries.emplace_back(table.columns[column].key,
                           exported(table.rows[row].cells[column], table.columns[column].unit));
    rows.emplace_back(std::move(entries));
  }
  return rows;
}

std::string toCsv(const Table& table, char separator) {
  std::string csv;
  const auto addLine = [&](const auto& cellAt) {
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (column > 0) csv += separator;
      csv += cellAt(column);
    }
    csv += "\r\n";
  };
  addLine([&](std::size_t column) { return table.columns[column].key; });
  for (const TableRow& row : table.rows) {
    addLine([&](std::size_t column) {
      const Value value = exported(row.cells[column], table.columns[column].unit);
      if (value.isInteger()) return std::to_string(*value.integer());
      return value.isFloat() ? fmt::format("{}", *value.number()) : csvText(value.text(), separator);
    });
  }
  return csv;
}

}  // namespace tb
