#include "core/trace/analysis/diff_tables.h"

namespace tb {

Table diffTable(std::string_view name, const TraceDiff& diff) {
  using enum TableColumn::Unit;
  const bool byClass = name == "classes";
  const bool byOwner = name == "operators" || name == "modules";
  const bool withHost = byOwner && diff.onGpu();
  Table table{{{"name", byClass ? "Class" : "Name", byClass ? Class : Text},
               {"class", byClass || name == "modules" ? "" : "Class", Class},
               {"status", "Status"},
               {"count_before", "Calls before", Count},
               {"count_after", "Calls after", Count},
               {"before_us", withHost ? "GPU before" : "Before", Time},
               {"after_us", withHost ? "GPU after" : "After", Time},
               {"change_us", withHost ? "GPU change" : "Change", Change}},
              {}};
  if (withHost) table.columns.insert(table.columns.end() - 1, {"host_change_us", "Host change", Change});
  const auto rowOf = [&](const DiffRow& row) {
    const auto countOf = [&](const DiffRow::Side& side) {
      return row.work || side.count > 0 ? TableCell(side.count) : TableCell();
    };
    const bool gone = !row.after.present;
    TableRow made{{row.name, row.work ? TableCell(std::string(nameOf(*row.work))) : TableCell(),
                   std::string(gone                 ? "Gone"
                               : row.before.present ? ""
                                                    : "New"),
                   countOf(row.before), countOf(row.after), row.before.time, row.after.time, row.change()},
                  row.work,
                  gone ? row.before.longest : row.after.longest,
                  gone};
    if (withHost) made.cells.insert(made.cells.end() - 1, row.after.hostTime - row.before.hostTime);
    return made;
  };
  DiffRow totals{.name = "Total", .before = {.present = true}, .after = {.present = true}};
  for (const DiffRow& row : byClass               ? diff.classes
                            : name == "kernels"   ? diff.kernels
                            : name == "operators" ? diff.operators
                                                  : diff.modules) {
    table.rows.push_back(rowOf(row));
    for (const auto side : {&DiffRow::before, &DiffRow::after}) {
      for (const auto figure : {&DiffRow::Side::count, &DiffRow::Side::time, &DiffRow::Side::hostTime})
        (totals.*side).*figure += (row.*side).*figure;
    }
  }
  if (name != "modules" && !table.rows.empty()) table.totals = rowOf(totals);  // modules contain each other
  return table;
}

Value toValue(const TraceDiff& diff, std::size_t top) {
  Value::Map entries{{"message", diff.sentence},
                     {"before_us", microseconds(diff.before.total())},
                     {"after_us", microseconds(diff.after.total())},
                     {"change_us", microseconds(diff.after.total() - diff.before.total())}};
  for (const std::string_view name : kDiffTables)
    entries.emplace_back(name, toValue(diffTable(name, diff), name == "classes" ? diff.classes.size() : top));
  return entries;
}

}  // namespace tb
