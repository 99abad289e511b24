#pragma once

#include <QTimer>

#include "ui/state/drafts.h"
#include "ui/widgets/notice.h"

namespace tb::ui {

class FileActions;
class Workspace;

/// Autosaves unsaved edits as a draft, and offers to restore drafts left by windows that were killed.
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
