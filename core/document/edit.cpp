#include "core/document/edit.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/document/parse.h"
#include "core/document/splice.h"

namespace tb {
namespace {

Value edited(Value root, const Edit& edit) {
  if (edit.action == Edit::Action::Set) {
    root.setPath(edit.path, edit.value);
  } else if (const Value* old = root.findPath(edit.path)) {
    const Value moved = *old;
    root.erasePath(edit.path);
    if (edit.action == Edit::Action::Remove) return root;
    Path renamed = edit.path;
    renamed.back() = edit.value.text();
    if (root.findPath(renamed) != nullptr) {
      throw Error(Error::Kind::Invalid, "duplicate_key", fmt::format("There is already a {}.", renamed.back()),
                  "Choose another name.");
    }
    root.setPath(renamed, moved);
  }
  return root;
}

/// Splices that may give `wanted`, the smallest first. The last rewrites the innermost mapping that can hold the
/// change.
std::vector<Splice> planSplices(const Splicer& splicer, const Value& root, const Edit& edit, const Value& wanted) {
  // Descend for as long as the text holds the value itself.
  const Value* parent = nullptr;
  const Value* node = &root;
  Path reached;
  for (const std::string& key : edit.path) {
    const Value* child = node->source().alias ? nullptr : node->find(key);
    if (child == nullptr || child->source().merged) break;
    parent = std::exchange(node, child);
    reached.push_back(key);
  }
  const auto rewrite = [&](const Path& path) {
    if (path.empty()) return splicer.replaceRoot(root, wanted);
    return splicer.replace(*root.findPath({path.begin(), path.end() - 1}), *root.findPath(path),
                           *wanted.findPath(path));
  };

  if (reached.size() == edit.path.size()) {
    if (edit.action == Edit::Action::Set) return {rewrite(reached)};
    reached.pop_back();
    const bool removes = edit.action == Edit::Action::Remove;
    return {removes ? splicer.remove(*parent, *node) : splicer.rename(*node, edit.value.text()), rewrite(reached)};
  }
  const std::string& key = edit.path[reached.size()];
  const Value* entry = wanted.findPath(reached)->find(key);
  if (entry == nullptr || node->source().alias || node->entries().empty()) return {rewrite(reached)};
  return {splicer.insert(*node, key, *entry), rewrite(reached)};
}

/// Writes out the aliases of whatever the splice touches.
std::string detachAliases(std::string text, const Document& document, const Splice& splice) {
  for (auto alias = document.aliases.rbegin(); alias != document.aliases.rend(); ++alias) {
    const std::size_t anchorLineEnd = text.find('\n', alias->anchor.end);
    if (splice.end < alias->anchor.begin || splice.begin > anchorLineEnd) continue;
    const std::string written = Splicer(text, document.json).onOneLine(alias->value);
    text = Splice{alias->span.begin, alias->span.end, written}.appliedTo(text);
  }
  return text;
}

std::string applyEdit(const std::string& text, const Edit& edit) {
  const Document document = parseDocument(text);
  if (document.error) {
    throw Error(Error::Kind::Invalid, "syntax", fmt::format("Line {} cannot be parsed.", document.error->span.line),
                "Mend it first.");
  }
  const Value wanted = edited(document.root, edit);
  if (wanted == document.root) return text;

  const auto plan = [&](const std::string& from, const Document& parsed) {
    return planSplices(Splicer(from, parsed.json), parsed.root, edit, wanted);
  };
  const std::vector<Splice> splices = plan(text, document);
  for (std::size_t i = 0; i < splices.size(); ++i) {
    std::string result = splices[i].appliedTo(text);
    if (parseDocument(result).root == wanted) return result;
    const std::string detached = detachAliases(text, document, splices[i]);
    const Document reparsed = parseDocument(detached);
    if (reparsed.root != document.root) continue;
    const std::vector<Splice> again = plan(detached, reparsed);
    result = again[std::min(i, again.size() - 1)].appliedTo(detached);
    if (parseDocument(result).root == wanted) return result;
  }
  throw Error(Error::Kind::Invalid, "cannot_edit",
              fmt::format("{} cannot be changed without disturbing other values.", join(edit.path, ".")),
              "Edit the text by hand.");
}

}  // namespace

std::string applyEdits(std::string text, const std::vector<Edit>& edits) {
  for (const Edit& edit : edits) text = applyEdit(text, edit);
  return text;
}

}  // namespace tb
