#include "core/trace/analysis/grouping/group_tables.h"

#include <unordered_map>

#include "core/trace/analysis/noted_facts.h"
#include "core/trace/analysis/owners.h"
#include "core/trace/analysis/roofline/operator_inputs.h"
#include "core/trace/analysis/totals_table.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

constexpr std::string_view kPathSeparator = " / ";

/// Puts each total after its nearest ancestor, and returns their depths.
std::vector<int> arrangeAsTree(std::vector<Total>& totals) {
  std::ranges::stable_sort(totals, std::greater(), [](const Total& one) { return std::pair(one.gpuTotal, one.total); });
  std::unordered_map<std::string_view, std::size_t> indices;
  for (const Total& total : totals) indices.emplace(total.name, indices.size());
  const std::size_t root = totals.size();
  std::vector<std::vector<std::size_t>> children(root + 1);
  for (std::size_t index = root; index-- > 0;) {
    std::size_t parent = root;
    for (std::string_view path = totals[index].name; parent == root && contains(path, kPathSeparator);) {
      path = path.substr(0, path.rfind(kPathSeparator));
      if (const auto found = indices.find(path); found != indices.end()) parent = found->second;
    }
    children[parent].push_back(index);
  }
  std::vector<Total> ordered;
  std::vector<int> depths;
  for (std::vector<std::pair<std::size_t, int>> pending{{root, -1}}; !pending.empty();) {
    const auto [index, depth] = pending.back();
    pending.pop_back();
    for (const std::size_t child : children[index]) pending.emplace_back(child, depth + 1);
    if (index == root) continue;
    ordered.push_back(totals[index]);
    depths.push_back(depth);
  }
  totals = std::move(ordered);
  return depths;
}

}  // namespace

std::string_view moduleTypeOf(const Trace& trace, const Label& label) {
  if (label.kind != SliceKind::Module || trace.strings[label.category] != "python_function") return {};
  const std::string_view name = std::string_view(trace.strings[label.name]).substr(kModulePrefix.size());
  const std::size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && name[last] == '_' ? name.substr(0, last) : name;
}

Table moduleTypeTable(const Trace& trace, const Scope& scope) {
  const ModuleNotes notes(trace);
  const auto typeOf = [&](SliceIndex module) -> std::optional<std::string> {
    std::string_view type = notes.of(trace.labelOf(module), "type");
    if (type.empty()) type = moduleTypeOf(trace, trace.labelOf(module));
    return type.empty() ? std::nullopt : std::optional(std::string(type));
  };
  return totalsTable(trace, scope, totalsBy(trace, SliceKind::Module, scope, {.nameOf = typeOf}), SliceKind::Module);
}

Table moduleTreeTable(const Trace& trace, const Scope& scope) {
  const auto pathOf = [&](SliceIndex module) {
    Words names;
    for (; module != kNoSlice && names.size() < kDeepestOwner; module = trace.parent[module])
      names.push_back(shortName(SliceKind::Module, trace.name(module)));
    std::ranges::reverse(names);
    return join(names, kPathSeparator);
  };
  std::vector<Total> totals = totalsBy(trace, SliceKind::Module, scope, {Grouping::By::Path, pathOf});
  const std::vector<int> depths = arrangeAsTree(totals);
  for (Total& total : totals) {
    if (const std::size_t last = total.name.rfind(kPathSeparator); last != std::string::npos)
      total.shortName = total.name.substr(last + kPathSeparator.size());
  }
  Table table = totalsTable(trace, scope, totals, SliceKind::Module);
  for (std::size_t row = 0; row < depths.size(); ++row) table.rows[row].depth = depths[row];
  return table;
}

Table shapeTable(const Trace& trace, const Scope& scope) {
  // A zero byte is in no shapes, so the last one parts the two again.
  const auto nameWithShapes = [&](SliceIndex call) {
    return trace.name(call) + '\0' + shapesIn(trace.strings[trace.arguments[call]]);
  };
  std::vector<Total> totals =
      totalsBy(trace, SliceKind::Operator, scope, {Grouping::By::LabelAndArguments, nameWithShapes});
  Words shapes;
  for (Total& total : totals) {
    const std::size_t end = total.name.rfind('\0');
    shapes.push_back(total.name.substr(end + 1));
    total.name.resize(end);
    total.shortName = shortName(SliceKind::Operator, total.name);
  }
  Table table = totalsTable(trace, scope, totals, SliceKind::Operator);
  table.columns.insert(table.columns.begin() + 2, {"shapes", "Shapes", TableColumn::Unit::OptionalText});
  for (TableColumn& column : table.columns) {
    if (column.key == "class" || column.key == "median_us") column.heading.clear();  // room for the shapes
  }
  for (std::size_t row = 0; row < shapes.size(); ++row)
    table.rows[row].cells.insert(table.rows[row].cells.begin() + 2, std::move(shapes[row]));
  return table;
}

Table functionTable(const Trace& trace, const Scope& scope) {
  if (hasNote(trace, "module")) {
    const ModuleNotes notes(trace);
    const auto forwardMethod = [&](SliceIndex module) {
      const std::string_view function = notes.of(trace.labelOf(module), "function");
      return function.empty() ? std::nullopt : std::optional(std::string(function));
    };
    std::vector<Total> totals = totalsBy(trace, SliceKind::Module, scope, {.nameOf = forwardMethod});
    for (Total& total : totals) total.shortName = shortName(SliceKind::Python, total.name);
    return totalsTable(trace, scope, totals, SliceKind::Python);
  }
  const auto usersFrame = [&](SliceIndex frame) {
    return isUsersFrame(trace.name(frame)) ? std::optional(trace.name(frame)) : std::nullopt;
  };
  return totalsTable(trace, scope, totalsBy(trace, SliceKind::Python, scope, {.nameOf = usersFrame}),
                     SliceKind::Python);
}

}  // namespace tb
