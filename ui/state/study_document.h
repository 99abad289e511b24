#pragma once

#include <QObject>
#include <QTimer>

#include "core/document/text_file.h"
#include "core/settings/study.h"

class QTextDocument;

namespace tb::ui {

/// The open study. Its text is the only truth: the form and the fixes edit that text too, which gives them all one
/// undo stack and keeps comments.
class StudyDocument : public QObject {
  Q_OBJECT

 public:
  StudyDocument();

  /// `path` is empty for a study that has no file yet. Paths in it are relative to `folder`.
  void load(TextFile file, fs::path path, fs::path folder);
  /// Throws Error.
  void save(const fs::path& path);
  /// Whether saving to its path would overwrite someone else's change.
  bool changedOnDisk() const;
  /// As one step of undo. Throws Error.
  void apply(const std::vector<Edit>& edits);
  void undo();
  void redo();
  /// Validates now what has been typed.
  void settle();
  void setCapabilities(Capabilities capabilities);

  bool isOpen() const { return !folder_.empty(); }
  bool isModified() const;
  /// Whether the text is ahead of study().
  bool isTyping() const { return typedText() != file_.text; }
  /// While it does not, study() keeps the candidates of the last text that did.
  bool parses() const { return parses_; }
  const Study& study() const { return study_; }
  /// The text that study() was read from.
  const std::string& text() const { return file_.text; }
  const fs::path& path() const { return path_; }
  const fs::path& folder() const { return folder_; }
  const Capabilities& capabilities() const { return capabilities_; }
  QTextDocument* textDocument() const { return document_; }
  /// A byte offset of text() as a position in textDocument().
  int positionOf(std::size_t offset) const;

 signals:
  void changed();

 private:
  std::string typedText() const;
  void replaceText(const std::string& text);
  void validate();

  QTextDocument* document_;
  QTimer typingPause_;
  TextFile file_;
  std::string textOnDisk_;
  fs::path path_;
  fs::path folder_;
  Capabilities capabilities_;
  Study study_;
  bool parses_ = true;
};

}  // namespace tb::ui
