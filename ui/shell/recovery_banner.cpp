#include "ui/shell/recovery_banner.h"

#include <QTextDocument>

#include "ui/base/strings.h"
#include "ui/shell/file_actions.h"

namespace tb::ui {

RecoveryBanner::RecoveryBanner(Workspace& workspace, FileActions& files)
    : Notice(Look::Banner), workspace_(workspace), files_(files) {
  pause_.setSingleShot(true);
  pause_.setInterval(1000);
  connect(&pause_, &QTimer::timeout, this, &RecoveryBanner::keepDraft);
  const auto keepSoon = [this] {
    if (!pause_.isActive()) pause_.start();
  };
  for (const QTextDocument* text : {workspace.document.textDocument(), workspace.job.textDocument()}) {
    connect(text, &QTextDocument::contentsChanged, this, keepSoon);
    connect(text, &QTextDocument::modificationChanged, this, keepSoon);
  }
  offerOrphan();
}

RecoveryBanner::~RecoveryBanner() {
  own_.remove();
}

bool RecoveryBanner::keepDraft() {
  const auto draft = workspace_.draft();
  try {
    draft ? own_.write(*draft) : own_.remove();
    return true;
  } catch (const Error& error) {
    if (orphan_ != nullptr) return false;
    set(Tone::Warning, "Your unsaved edits would not survive a crash.", error.what(),
        {{"Dismiss", [this] { offerOrphan(); }}});
    return false;
  }
}

void RecoveryBanner::offerOrphan() {
  orphan_ = DraftFile::adoptOrphan();
  const auto draft = orphan_ != nullptr ? orphan_->read() : std::nullopt;
  if (!draft) {
    set(Tone::Muted, {});
    return;
  }
  const auto restore = [this, draft] {
    if (files_.mayLeaveStudy() && workspace_.restore(*draft) && keepDraft()) dropOrphan();
  };
  set(Tone::Warning, "tunebench ended before your edits to " + qs(draft->name) + " were saved.", {},
      {{"Restore them", restore}, {"Discard them", [this] { dropOrphan(); }}});
}

void RecoveryBanner::dropOrphan() {
  orphan_->remove();
  offerOrphan();
}

}  // namespace tb::ui
