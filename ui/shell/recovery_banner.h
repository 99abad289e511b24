#pragma once

#include <QTimer>

#include "ui/state/drafts.h"
#include "ui/widgets/notice.h"

namespace tb::ui {

class FileActions;
class Workspace;

/// Keeps a draft of unsaved edits for as long as it lives, and offers those of windows that were killed.
class RecoveryBanner : public Notice {
 public:
  RecoveryBanner(Workspace& workspace, FileActions& files);
  ~RecoveryBanner() override;

 private:
  bool keepDraft();
  void offerOrphan();
  void dropOrphan();

  Workspace& workspace_;
  FileActions& files_;
  DraftFile own_;
  std::unique_ptr<DraftFile> orphan_;
  QTimer pause_;
};

}  // namespace tb::ui
