#pragma once

#include <QLockFile>
#include <memory>
#include <optional>

#include "core/base/files.h"

namespace tb::ui {

/// Edits that have not been saved.
struct Draft {
  struct Text {
    fs::path path;  // empty for a study without a file, and where there is no job file
    std::string text;
  };

  std::string name;
  fs::path folder;
  Text study;
  Text job;
};

/// One window's draft file, in the user's data folder. The window locks it, so an unlocked draft is an orphan.
class DraftFile {
 public:
  DraftFile();
  /// Takes over the newest draft of a window that was killed. Null if there is none.
  static std::unique_ptr<DraftFile> adoptOrphan();

  /// Throws Error.
  void write(const Draft& draft);
  std::optional<Draft> read() const;
  void remove();

 private:
  explicit DraftFile(fs::path path);

  fs::path path_;
  QLockFile lock_;
};

}  // namespace tb::ui
