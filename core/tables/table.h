#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "core/document/value.h"
#include "core/trace/store/trace.h"
#include "core/trace/store/work_class.h"

namespace tb {

enum class Emphasis { Plain, Strong, Muted, Good, Warning, Bad };

struct TableColumn {
  enum class Unit {
    Text,
    OptionalText,  // a text that is unknown where it is empty
    Class,
    Figure,  // a number that is already formatted
    Count,
    Bytes,
    Rate,    // a plain number, in the unit that the heading names
    Time,    // nanoseconds; microseconds in an export
    Change,  // a signed Time
    Share    // from 0 to 1
  };

  std::string key;      // in exports
  std::string heading;  // empty for a column that is only exported
  Unit unit = Unit::Text;

  bool isNumeric() const { return unit >= Unit::Count; }
  bool alignsRight() const { return unit >= Unit::Figure; }
  bool isShown() const { return key.empty() || !heading.empty(); }
};

/// A text, a number, or neither for what was not measured. A double holds the nanoseconds of 104 days exactly.
struct TableCell {
  TableCell() = default;
  TableCell(std::string value) : text(std::move(value)) {}
  TableCell(double value) : number(value) {}
  TableCell(std::int64_t value) : number(static_cast<double>(value)) {}
  TableCell(std::optional<double> value) : number(value) {}

  /// Unknown if there is nothing to divide by.
  static TableCell ratio(double part, double all) { return all > 0 ? TableCell(part / all) : TableCell(); }

  std::string text;
  std::optional<double> number;
};

struct TableRow {
  std::vector<TableCell> cells;
  std::optional<WorkClass> work = {};
  SliceIndex slice = kNoSlice;           // an example to show
  bool inBaseline = false;               // whether the slice is in a diff's first trace
  std::optional<std::size_t> step = {};  // the step that the row describes
  Emphasis emphasis = Emphasis::Plain;
  int depth = 0;  // in a tree, whose rows follow their parents
};

/// The common form of a table for the terminal, the window, reports, CSV and JSON.
struct Table {
  std::vector<TableColumn> columns;
  std::vector<TableRow> rows;
  std::optional<TableRow> totals = {};  // shown under the rows, and not exported

  /// An empty table for formatted text. A heading that starts with ">" marks a column of figures.
  static Table withHeadings(const std::vector<std::string>& headings);
  void addRow(const std::vector<std::string>& cells, Emphasis emphasis = Emphasis::Plain);
};

/// Formats a table's cells for display, with one unit and number of decimals in each column.
class CellFormat {
 public:
  explicit CellFormat(const Table& table);
  std::string operator()(const TableRow& row, std::size_t column) const;

 private:
  std::vector<TableColumn::Unit> units_;
  std::vector<Scale> scales_;
  std::size_t firstShown_;
};

/// A row's cell in the column with that key, which must be there.
const TableCell& cellOf(const Table& table, std::size_t row, std::string_view key);

/// Converts to microseconds, as an integer if that is exact.
Value microseconds(double nanoseconds);
/// A list of the first `most` rows, each a mapping by the columns' keys.
Value toValue(const Table& table, std::size_t most = -1);
/// Formats as RFC 4180 CSV, at full precision. Text that a spreadsheet would run as a formula gets an apostrophe.
std::string toCsv(const Table& table, char separator = ',');

}  // namespace tb
