// Reading and checking the entries of `modules`.

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/model/module_tree.h"
#include "core/settings/rules/rule_groups.h"
#include "core/settings/schema/field_reader.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

constexpr std::size_t kMaxEntries = 1000;

bool saysOff(const Value& value) {
  return value.isNull() || value == Value(false) || (value.isText() && typeScalar(value.text()) == Value(false));
}

/// Whether turning a whole section off sets this field. The others then have no effect.
bool isSwitch(const Field& field) {
  return field.scope == FieldScope::Module &&
         (field.key == keys::compile::enabled || field.key == keys::cuda_graph::impl ||
          !contains(Words{"compile", "cuda_graph"}, field.section()));
}

/// Puts null for each false that a field does not take, and spells out a section that is null or false.
Value withOffSpelledOut(const Value& written) {
  Value entry = written;
  for (const Field& field : settingsFields()) {
    const Path path = spelledPath(written, field.path());
    const Value* section = written.find(path.front());
    const Value* value = written.findPath(path);
    const bool isOff = path.size() > 1 && section != nullptr && saysOff(*section)
                           ? isSwitch(field)
                           : value != nullptr && field.type != FieldType::Flag && saysOff(*value);
    if (isOff) entry.setPath(path, {});
  }
  return entry;
}

Path joined(Path path, const Path& rest) {
  path.insert(path.end(), rest.begin(), rest.end());
  return path;
}

Settings readEntry(const Value& written, const Path& where, Diagnostics& diagnostics) {
  const Value entry = written.isMap() ? withOffSpelledOut(written) : written;
  Settings own;
  readFields(entry, where, {}, own, diagnostics);
  spellOutDefaults(entry, own);
  for (const Field& field : settingsFields()) {
    if (field.scope == FieldScope::Module || !own.differsAt(field.key, Settings())) continue;
    const Path path = spelledPath(entry, field.path());
    diagnostics.push_back(
        {.code = "not_for_modules",
         .message = fmt::format("{} holds for the whole process, so a module cannot have its own.", field.key),
         .path = joined(where, path),
         .span = markedSpan(*entry.findPath(path)),
         .fix = Fix{"Remove it", {Edit::remove(joined(where, path))}}});
    own.copyAt(field.key, Settings());
  }
  return own;
}

class EntryRules {
 public:
  EntryRules(RuleReport& report, const ModuleEntry& entry)
      : report_(report), outer_(report.settings), entry_(entry), where_{keys::modules, entry.pattern} {}

  void check(std::size_t outerFindings) {
    checkPattern();
    checkNesting();
    RuleReport own(entry_.inForce, report_.context);
    checkAll(own);
    for (Diagnostic& found : own.found) {
      const auto isSame = [&](const Diagnostic& other) { return other.message == found.message; };
      const auto end = report_.found.begin() + static_cast<std::ptrdiff_t>(outerFindings);
      if (std::none_of(report_.found.begin(), end, isSame)) adopt(std::move(found));
    }
  }

 private:
  Fix removal() const { return {"Remove the entry", {Edit::remove(where_)}}; }

  void add(Severity severity, const char* code, std::string message, Fix fix) {
    report_.add(severity, code, {keys::modules}, std::move(message), std::move(fix)).path = where_;
  }

  bool isOwn(const Path& path) const {
    return std::ranges::any_of(settingsFields(), [&](const Field& field) {
      return entry_.spells(field.key) && (startsWith(path, field.path()) || startsWith(field.path(), path));
    });
  }

  /// Takes a finding on the settings in force, if the entry's own have a part in it.
  void adopt(Diagnostic found) {
    const bool atOwnKey = isOwn(found.path);
    if (!atOwnKey && found.code == "compile_disabled") return;  // the outer options are for the other modules
    if (!atOwnKey && std::ranges::none_of(found.related, [&](const Path& path) { return isOwn(path); })) return;
    const auto fits = [&](const Edit& edit) {
      const Field* field = findField(settingsFields(), join(edit.path, "."));
      return isOwn(edit.path) ||
             (edit.action == Edit::Action::Set && field != nullptr && field->scope == FieldScope::Module);
    };
    if (std::ranges::all_of(found.fix->edits, fits)) {
      for (Edit& edit : found.fix->edits) edit.path = joined(where_, edit.path);
    } else {
      found.fix = removal();
    }
    found.message = fmt::format("In {}: {}", elided(entry_.pattern, 60), found.message);
    found.path = atOwnKey ? joined(where_, found.path) : where_;
    found.related.clear();
    report_.found.push_back(std::move(found));
  }

  void checkPattern() {
    const ModuleTree* tree = report_.context.model.modules.get();
    const bool isMalformed = contains(split(trimmed(entry_.pattern), '.'), "");
    if (!isMalformed && (tree == nullptr || !tree->matching(entry_.pattern).empty())) return;
    std::string message = fmt::format("No module's path matches \"{}\".", elided(entry_.pattern, 60));
    if (tree != nullptr && tree->isScript()) message += " In a script, a path starts with the model's name.";
    const std::string guess = tree != nullptr ? tree->guess(entry_.pattern) : "";
    const bool isFree = !guess.empty() && outer_[keys::modules].find(guess) == nullptr;
    add(Severity::Error, "no_such_module", message,
        isFree ? Fix{"Use " + guess, {Edit::rename(where_, guess)}} : removal());
  }

  void checkNesting() {
    const auto differs = [&](std::string_view section) {
      return std::ranges::any_of(settingsFields(), [&](const Field& field) {
        return field.section() == section && entry_.inForce.valueAt(field.key) != outer_.valueAt(field.key);
      });
    };
    if (report_.context.isCommand == true) return;  // the entry may be a whole model's
    if (outer_.compiles() && outer_.get(keys::compile::fullgraph) && differs("compile") &&
        outer_.get(keys::compile::scope) == "model") {
      add(Severity::Error, "entry_breaks_graph",
          "A module with compile settings of its own breaks the graph, which compile.fullgraph forbids.",
          RuleReport::removing("Allow graph breaks", keys::compile::fullgraph));
    }
    if (outer_.get(keys::cuda_graph::impl) == "full_iteration" && differs("cuda_graph")) {
      add(Severity::Error, "entry_inside_graph", "A full_iteration graph holds every module, so none can differ.",
          removal());
    }
  }

  RuleReport& report_;
  const Settings& outer_;
  const ModuleEntry& entry_;
  Path where_;
};

}  // namespace

void readModuleEntries(const Value& mapping, const Path& where, Settings& settings, Diagnostics& diagnostics) {
  if (!settings.isChanged(keys::modules)) return;
  const Path section = spelledPath(mapping, {keys::modules});
  const Value& written = mapping[section.front()];
  Value entries = Value::map();
  if (written.entries().size() > kMaxEntries) {
    diagnostics.push_back(
        {.code = "too_large",
         .message = fmt::format("modules has at most {} entries. Name several modules with *.", kMaxEntries),
         .path = joined(where, section),
         .span = written.source().key});
  } else {
    for (const auto& [pattern, entry] : written.entries())
      entries.set(pattern, readEntry(entry, joined(where, {section.front(), pattern}), diagnostics).toValue());
  }
  settings.set(keys::modules, entries);
}

void checkModuleEntries(RuleReport& report) {
  const std::size_t outerFindings = report.found.size();
  for (const ModuleEntry& entry : moduleEntries(report.settings)) EntryRules(report, entry).check(outerFindings);
}

}  // namespace tb
