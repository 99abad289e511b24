#include "core/settings/sections/compile_arguments.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/document/yaml.h"

namespace tb {
namespace {

std::string torchName(const Capabilities& capabilities) {
  return capabilities.probed ? "torch " + capabilities.torchVersion
                             : "torch " + capabilities.torchVersion + " (`tunebench doctor` looks at your own)";
}

std::string shownBare(const Value& value) {
  return elided(value.isText() && trimmed(value.text()) == value.text() && !value.text().empty() ? value.text()
                                                                                                 : toYamlLine(value),
                60);
}

/// A fix that suggests the closest choice. It is safe only if the name differs just in case, blanks or dashes.
Fix respell(const Value& written, const Path& path, const Words& choices, const char* fallback) {
  if (auto fix = respellAsNull(written, path)) return *fix;
  const auto plain = [](std::string_view name) { return replaced(lowered(trimmed(name)), '-', '_'); };
  const std::string guess = closest(trimmed(written.text()), choices).value_or(fallback);
  return {"Use " + guess, {Edit::set(path, guess)}, plain(guess) == plain(written.text())};
}

bool fitsOption(std::string_view type, const Value& value) {
  if (type == "bool") return value.isFlag();
  if (type == "int") return value.isInteger() || value.isFlag();
  if (type == "float") return value.isFloat();
  return type != "text" || value.isText();
}

/// What the user most likely meant by a value of the wrong type.
Value retyped(std::string_view type, const Value& value) {
  if (value.isNull() || value.isList() || value.isMap()) return value;
  if (type == "text") return spelling(value);
  const Value typed = typeScalar(spelling(value));
  if (type == "bool" && (typed == Value(0) || typed == Value(1))) return typed == Value(1);
  return type == "float" ? Value(typed.number()) : typed;
}

Diagnostic unknownOption(const Value& options, const Path& path, const Capabilities& capabilities) {
  const std::string& name = path.back();
  Diagnostic found{
      .code = "unknown_option",
      .message = fmt::format("{} is not an Inductor option in {}.", elided(name, 60), torchName(capabilities)),
      .path = path,
      .fix = Fix{"Remove " + elided(name, 40), {Edit::remove(path)}}};
  if (options[name].isMap()) {
    found.message += " Options are flat, with dotted names.";
    found.fix->title = "Use dotted names";
    found.fix->safe = true;
    for (const auto& [key, inner] : options[name].entries()) {
      Path dotted = path;
      dotted.back() += "." + key;
      found.fix->edits.insert(found.fix->edits.end() - 1, Edit::set(dotted, inner));
    }
    return found;
  }
  auto guess = closest(name, capabilities.options);
  for (auto option = capabilities.options.begin(); !guess && option != capabilities.options.end(); ++option) {
    if (option->ends_with("." + name)) guess = *option;
  }
  if (guess) found.message += fmt::format(" Did you mean {}?", *guess);
  if (guess && options.find(*guess) == nullptr) found.fix = Fix{"Rename to " + *guess, {Edit::rename(path, *guess)}};
  return found;
}

}  // namespace

std::optional<Diagnostic> checkBackendName(const Value& backend, const Path& path, const Capabilities& capabilities) {
  if (contains(capabilities.allBackends, backend.text())) return {};
  return Diagnostic{.code = "unknown_backend",
                    .message = fmt::format("No backend called {} is registered with {}.", shownBare(backend),
                                           torchName(capabilities)),
                    .path = path,
                    .fix = respell(backend, path, capabilities.allBackends, "inductor")};
}

std::optional<Diagnostic> checkModeName(const Value& mode, const Path& path, const Words& modes) {
  if (contains(modes, mode.text())) return {};
  return Diagnostic{
      .code = "unknown_mode",
      .message = fmt::format("{} is not a mode. The modes are {}.", shownBare(mode), listed(modes, "and")),
      .path = path,
      .fix = respell(mode, path, modes, "default")};
}

Diagnostics checkOptions(const Value& options, const Path& path, const Capabilities& capabilities) {
  constexpr std::size_t kMaxFindings = 100;  // each one searches all options for a suggestion
  Diagnostics found;
  for (const auto& [name, value] : options.entries()) {
    if (found.size() == kMaxFindings) break;
    Path own = path;
    own.push_back(name);
    const auto known = capabilities.optionTypes.find(replaced(name, '-', '_'));
    if (known == capabilities.optionTypes.end()) {
      found.push_back(unknownOption(options, own, capabilities));
    } else if (const std::string& type = known->second; !fitsOption(type, value)) {
      const Value meant = retyped(type, value);
      found.push_back({.code = "option_wrong_type",
                       .message = fmt::format("{} takes a value of type {}, not {}{}.", name, type,
                                              value.isText() ? "the text " : "", elided(toYamlLine(value), 60)),
                       .path = own,
                       .fix = fitsOption(type, meant) ? Fix{"Use " + toYamlLine(meant), {Edit::set(own, meant)}, true}
                                                      : Fix{"Remove " + elided(name, 40), {Edit::remove(own)}}});
    }
  }
  return found;
}

Diagnostic modeWithOptions(const Value& mode, const Value& options, const Path& section,
                           const Capabilities& capabilities) {
  const auto at = [&](const Path& below) {
    Path path = section;
    path.insert(path.end(), below.begin(), below.end());
    return path;
  };
  Fix fix{"Expand the mode into options", {}, contains(capabilities.modes, mode.text())};
  for (const auto& [name, value] : capabilities.modeOptions[mode.text()].entries()) {
    const bool given = options.find(name) != nullptr || options.find(replaced(name, '_', '-')) != nullptr;
    if (!given) fix.edits.push_back(Edit::set(at({"options", name}), value));
  }
  fix.edits.push_back(Edit::remove(at({"mode"})));
  Diagnostic found{.code = "mode_and_options",
                   .message = "torch.compile takes a mode or options, not both.",
                   .path = at({"mode"}),
                   .fix = std::move(fix),
                   .related = {at({"options"})}};
  for (const auto& [key, value] : {std::pair("mode", &mode), std::pair("options", &options)}) {
    if (auto asNull = respellAsNull(*value, at({key}))) found.fix = asNull;
  }
  return found;
}

bool ignoresInductorSettings(std::string_view backend) {
  return backend.starts_with("eager") || backend.starts_with("aot_") || backend == "cudagraphs";
}

std::optional<Fix> respellAsNull(const Value& value, const Path& path) {
  if (!contains(Words{"none", "null"}, lowered(value.text()))) return {};
  return Fix{fmt::format("Write null, since {} is text here", toYamlLine(value)), {Edit::set(path, {})}, true};
}

}  // namespace tb
