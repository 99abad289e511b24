#include "core/document/edit.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/document/comments.h"
#include "core/document/parse.h"
#include "core/document/scripts/command_line.h"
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

/// The splices to try for turning the document into `wanted`, smallest first. With `mayRewrite`, the last one rewrites
/// the innermost mapping that can hold the change.
std::vector<Splice> planSplices(const Splicer& splicer, const Value& root, const Edit& edit, const Value& wanted,
                                bool mayRewrite) {
  // Follow the path until a key is missing, or is reached only through an alias or a merge.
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
  const auto orRewrite = [&](const Splice& splice) {
    return mayRewrite ? std::vector{splice, rewrite(reached)} : std::vector{splice};
  };

  if (reached.size() == edit.path.size()) {
    if (edit.action == Edit::Action::Set) return {rewrite(reached)};
    reached.pop_back();
    const bool removes = edit.action == Edit::Action::Remove;
    return orRewrite(removes ? splicer.remove(*parent, *node) : splicer.rename(*node, edit.value.text()));
  }
  const std::string& key = edit.path[reached.size()];
  const Value* entry = wanted.findPath(reached)->find(key);
  if (node->source().alias || node->entries().empty()) return {rewrite(reached)};
  if (entry == nullptr) return orRewrite({});  // a merged key has no text here that could be removed
  std::vector<Splice> splices = orRewrite(splicer.insert(*node, key, *entry));
  if (!node->source().flow) splices.insert(splices.begin() + 1, splicer.insertBeforeLast(*node, key, *entry));
  return splices;
}

/// Expands the aliases of every anchor that the splice touches.
std::string detachAliases(const std::string& original, const Document& document, const Splice& splice) {
  const Splicer splicer(original, document);
  std::string text = original;
  for (std::size_t index = document.aliases.size(); index-- > 0;) {  // backwards, so that offsets stay valid
    const Alias& alias = document.aliases[index];
    const std::size_t anchorLineEnd = original.find('\n', alias.anchor.end);
    if (splice.end < alias.anchor.begin || splice.begin > anchorLineEnd) continue;
    const std::string written = splicer.copyOnOneLine(alias.value);
    text = Splice{alias.span.begin, alias.span.end, written}.appliedTo(text);
  }
  return text;
}

/// Applies the splice, and moves the comments that it would delete to lines of their own above it.
std::string spliceKeepingComments(const std::string& text, const Document& document, const Splice& splice) {
  const std::size_t lineStart = std::string_view(text).substr(0, splice.begin).rfind('\n') + 1;
  const std::string margin = text.substr(lineStart, text.find_first_not_of(" \t", lineStart) - lineStart);
  std::string kept;
  for (const std::string_view comment : commentsOf(text, document)) {
    const auto at = static_cast<std::size_t>(comment.data() - text.data());
    if (at >= splice.begin && at < splice.end && !contains(splice.text, comment))
      kept += margin + std::string(comment) + "\n";
  }
  return splice.appliedTo(text).insert(lineStart, kept);
}

std::string applyEdit(const std::string& text, const Edit& edit, Dialect dialect) {
  const bool ours = dialect == Dialect::Lenient;
  const auto parse = [&](const std::string& from) { return parseDocument(from, dialect); };
  const auto apply = [&](const std::string& from, const Document& parsed, const Splice& splice) {
    return ours ? splice.appliedTo(from) : spliceKeepingComments(from, parsed, splice);
  };
  const Document document = parse(text);
  if (document.error) {
    throw Error(Error::Kind::Invalid, "syntax", fmt::format("Line {} cannot be parsed.", document.error->span.line),
                "Fix it first.");
  }
  const Value wanted = edited(document.root, edit);
  if (wanted == document.root) return text;

  const auto plan = [&](const std::string& from, const Document& parsed) {
    return planSplices(Splicer(from, parsed), parsed.root, edit, wanted, ours);
  };
  const std::vector<Splice> splices = plan(text, document);
  for (std::size_t i = 0; i < splices.size(); ++i) {
    std::string result = apply(text, document, splices[i]);
    if (parse(result).root == wanted) return result;
    const std::string detached = detachAliases(text, document, splices[i]);
    const Document reparsed = parse(detached);
    if (reparsed.root != document.root) continue;
    const std::vector<Splice> again = plan(detached, reparsed);
    result = apply(detached, reparsed, again[std::min(i, again.size() - 1)]);
    if (parse(result).root == wanted) return result;
  }
  throw Error(Error::Kind::Invalid, "cannot_edit",
              fmt::format("{} cannot be changed without disturbing other values.", join(edit.path, ".")),
              "It may be repeated, or come through a << merge. Edit the text by hand.");
}

}  // namespace

std::string applyEdits(std::string text, const std::vector<Edit>& edits, Dialect dialect) {
  for (const Edit& edit : edits) {
    text = isCommandLine(dialect) ? editCommandLine(text, edit, dialect) : applyEdit(text, edit, dialect);
  }
  return text;
}

}  // namespace tb
