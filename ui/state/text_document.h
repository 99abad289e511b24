#pragma once

#include <QObject>
#include <QTimer>

#include "core/document/diagnostic.h"
#include "core/document/text_file.h"
#include "core/settings/outlook.h"

class QTextDocument;

namespace tb::ui {

/// A text that is validated as it is typed. The text is the only truth: forms and fixes edit it too, which gives them
/// all one undo stack and keeps comments.
class TextDocument : public QObject {
  Q_OBJECT

 public:
  TextDocument();

  /// As one step of undo. Throws Error.
  void apply(const std::vector<Edit>& edits);
  /// As one step of undo.
  void replace(const std::string& text);
  /// Takes the text that is on disk, as one step of undo. Throws Error.
  void reload();
  void undo();
  void redo();
  /// Validates now what has been typed.
  void settle();
  void setCapabilities(Capabilities capabilities);
  void setOutlook(Outlook outlook);

  virtual const Diagnostics& diagnostics() const = 0;
  bool isOpen() const { return !folder_.empty(); }
  bool isModified() const;
  /// Whether the text is ahead of what was read from it.
  bool isTyping() const { return typedText() != file_.text; }
  /// Whether saving to its path would overwrite someone else's change.
  bool changedOnDisk() const { return isFile(path_) && file_.changedOnDisk(path_); }
  /// The text that was last validated.
  const std::string& text() const { return file_.text; }
  std::string typedText() const;
  const fs::path& path() const { return path_; }
  const fs::path& folder() const { return folder_; }
  const Capabilities& capabilities() const { return capabilities_; }
  const Outlook& outlook() const { return outlook_; }
  QTextDocument* textDocument() const { return document_; }
  /// A byte offset of text() as a position in textDocument().
  int positionOf(std::size_t offset) const;

 signals:
  void changed();

 protected:
  /// Reads text(), which has changed.
  virtual void read() = 0;
  virtual Dialect dialect() const = 0;

  /// Starts afresh, with nothing to undo. With an empty folder, the document is closed.
  void start(TextFile file, fs::path path, fs::path folder);
  /// After the file has been written, and read again.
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
  Outlook outlook_;
};

}  // namespace tb::ui
