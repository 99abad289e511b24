#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/analysis/names.h"
#include "core/base/units.h"
#include "core/document/value.h"

namespace tb {

struct TableColumn {
  enum class Unit {
    Text,
    Class,
    Count,
    Time,    // nanoseconds; microseconds in an export
    Change,  // a signed Time
    Share    // from 0 to 1
  };

  std::string key;      // in exports
  std::string heading;  // empty for a column that is only exported
  Unit unit = Unit::Text;

  bool isNumeric() const { return unit >= Unit::Count; }
};

/// A text, a number, or neither for what was not measured. A double holds the nanoseconds of 104 days exactly.
struct TableCell {
  TableCell() = default;
  TableCell(std::string value) : text(std::move(value)) {}
  TableCell(double value) : number(value) {}

  std::string text;
  std::optional<double> number;
};

struct TableRow {
  std::vector<TableCell> cells;
  std::optional<WorkClass> work = {};
  SliceIndex slice = kNoSlice;           // an example to show
  bool inBaseline = false;               // whether the slice is in a diff's first trace
  std::optional<std::size_t> step = {};  // that the row stands for
};

/// A result in rows. The terminal, the window, CSV and JSON all show this one form.
struct TraceTable {
  std::vector<TableColumn> columns;
  std::vector<TableRow> rows;
  std::optional<TableRow> totals = {};  // shown under the rows, and not exported
};

/// Writes a table's cells for people, with one unit and number of decimals in each column.
class CellFormat {
 public:
  explicit CellFormat(const TraceTable& table);
  std::string operator()(const TableRow& row, std::size_t column) const;

 private:
  std::vector<TableColumn::Unit> units_;
  std::vector<Scale> scales_;
};

/// An integer where that is exact.
Value microseconds(double nanoseconds);
/// A list of the first `most` rows, each a mapping by the columns' keys.
Value toValue(const TraceTable& table, std::size_t most = -1);
/// RFC 4180, at full precision. Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string toCsv(const TraceTable& table, char separator = ',');

}  // namespace tb
