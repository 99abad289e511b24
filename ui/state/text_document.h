#pragma once

#include <QObject>
#include <QTimer>

#include "core/document/diagnostic.h"
#include "core/document/text_file.h"
#include "core/settings/sections/assumptions.h"

class QTextDocument;

namespace tb::ui {

/// A text that is validated as it is typed. It is the single source of truth: forms and fixes edit it too, so they
/// share one undo stack and preserve comments.
class TextDocument : public QObject {
  Q_OBJECT

 public:
  TextDocument();

  /// Applies the edits as one undo step. Throws Error.
  void apply(const std::vector<Edit>& edits);
  /// Replaces the whole text as one undo step.
  void replace(const std::string& text);
  /// Reloads the text from disk as one undo step. Throws Error.
  void reload();
  void undo();
  void redo();
  /// Validates the typed text without waiting for a pause in typing.
  void settle();
  void setCapabilities(Capabilities capabilities);
  void setAssumptions(Assumptions assumptions);

  virtual const Diagnostics& diagnostics() const = 0;
  bool isOpen() const { return !folder_.empty(); }
  bool isModified() const;
  /// Whether there is typed text that has not been validated yet.
  bool isTyping() const { return typedText() != file_.text; }
  /// Whether saving to its path would overwrite someone else's change.
  bool changedOnDisk() const { return isFile(path_) && file_.changedOnDisk(path_); }
  /// The text that was last validated.
  const std::string& text() const { return file_.text; }
  std::string typedText() const;
  const fs::path& path() const { return path_; }
  const fs::path& folder() const { return folder_; }
  const Capabilities& capabilities() const { return capabilities_; }
  const Assumptions& assumptions() const { return assumptions_; }
  QTextDocument* textDocument() const { return document_; }
  /// Converts a byte offset in text() to a position in textDocument().
  int positionOf(std::size_t offset) const;

 signals:
  void changed();

 protected:
  /// Parses text(). Called whenever it has changed.
  virtual void read() = 0;
  virtual Dialect dialect() const = 0;

  /// Opens a file with an empty undo stack. An empty folder closes the document.
  void start(TextFile file, fs::path path, fs::path folder);
  /// Marks the document unmodified. Call it with the file as read back after saving.
  void markSaved(TextFile file, fs::path path);
  void validate();
  const TextFile& textFile() const { return file_; }

 private:
  void replaceText(const std::string& text);

  QTextDocument* document_;
  QTimer typingPause_;
  TextFile file_;
  fs::path path_;
  fs::path folder_;
  Capabilities capabilities_;
  Assumptions assumptions_;
};

}  // namespace tb::ui
