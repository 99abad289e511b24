#pragma once

#include "core/settings/rules.h"

namespace tb {

/// Collects what the rules find in one candidate's settings. Paths are canonical and relative to those settings.
class RuleReport {
 public:
  RuleReport(const Settings& settings, const RuleContext& context) : settings(settings), context(context) {}

  /// `keys` are the fields involved; the finding is placed on the first.
  Diagnostic& add(Severity severity, std::string code, const Words& keys, std::string message, Fix fix) {
    Diagnostic& added =
        found.emplace_back(Diagnostic{severity, std::move(code), std::move(message), split(keys.front(), '.')});
    added.fix = std::move(fix);
    for (auto key = keys.begin() + 1; key != keys.end(); ++key) added.related.push_back(split(*key, '.'));
    return added;
  }

  static Fix setting(std::string title, std::string_view key, Value value) {
    return {std::move(title), {Edit::set(split(key, '.'), std::move(value))}};
  }
  static Fix removing(std::string title, std::string_view key) {
    return {std::move(title), {Edit::remove(split(key, '.'))}};
  }

  const Settings& settings;
  const RuleContext& context;
  Diagnostics found;
};

void checkBackends(RuleReport& report);
void checkCompile(RuleReport& report);
void checkExecution(RuleReport& report);
void checkHardware(RuleReport& report);

/// For settings that have the compiler replay CUDA graphs: the key that asks for it, and the fix that stops it.
std::pair<std::string, Fix> withoutCompiledGraphs(const Settings& settings);

}  // namespace tb
