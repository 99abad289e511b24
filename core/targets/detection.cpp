#include "core/targets/detection.h"

#include "core/document/scripts/command_line.h"
#include "core/targets/python/python_target.h"

namespace tb {
namespace {

Dialect dialectOfScript(std::string_view text) {
  const Value root = parseCommandLine(text);
  const auto isAssignment = [&](const auto& entry) {
    return !text.substr(entry.second.source().span.begin).starts_with("--");
  };
  const Value::Map& model = root["model"].entries();
  return std::ranges::any_of(model, [&](const auto& entry) { return !entry.second.isMap() && isAssignment(entry); })
             ? Dialect::Hydra
             : Dialect::Shell;
}

template <typename Predicate>
const Target* firstTarget(Predicate matches) {
  const auto found = std::ranges::find_if(targets(), matches);
  return found != targets().end() ? &*found : nullptr;
}

/// The target whose launcher a script calls: it may have no settings of its own, and only name a file.
const Target* launchedBy(std::string_view script) {
  return firstTarget([&](const Target& one) {
    return std::ranges::any_of(one.launchers, [&](const std::string& name) { return contains(script, name + " "); });
  });
}

}  // namespace

ParsedJob parseJob(std::string_view text, const Target* target) {
  const bool ours = target == &ownTarget();
  if (!ours && isSnippet(text)) return {&findTarget("python"), Dialect::PyYaml, parseSnippet(text)};
  const Dialect dialect = ours                         ? Dialect::Lenient
                          : looksLikeCommandLine(text) ? dialectOfScript(text)
                                                       : Dialect::PyYaml;
  Document document = parseDocument(text, dialect);
  const Value& root = document.root;
  if (target == nullptr && dialect == Dialect::Shell) target = launchedBy(text);
  if (target == nullptr)
    target = firstTarget([&](const Target& one) { return one.claims && one.claims(root, dialect); });
  if (target == nullptr) {
    // TOML and Python can look like a command line, too.
    auto other = findOtherFramework(root, text, isCommandLine(dialect));
    if (!other && isCommandLine(dialect)) other = findOtherFramework({}, text, false);
    if (other) {
      const Diagnostic refusal{.code = kOtherFrameworkCode, .message = other->cause + " " + other->remedy};
      return {&ownTarget(), Dialect::Lenient, {.error = refusal}, other};
    }
    target = firstTarget([&](const Target& one) { return one.recognises && one.recognises(root, dialect); });
  }
  if (target != nullptr && !target->isOurs()) return {target, dialect, std::move(document)};
  if (isCommandLine(dialect)) {
    document = {.error = Diagnostic{.code = "unknown_target",
                                    .message = "This looks like a command line, but not of a framework that is "
                                               "known here. Name one with --target."}};
  } else if (!ours && !document.readsAlikeLeniently) {
    document = parseDocument(text);
  }
  return {&ownTarget(), Dialect::Lenient, std::move(document)};
}

}  // namespace tb
