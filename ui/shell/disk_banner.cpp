#include "ui/shell/disk_banner.h"

#include <QFileInfo>

#include "core/base/error.h"
#include "ui/base/strings.h"
#include "ui/state/text_document.h"

namespace tb::ui {

DiskBanner::DiskBanner(TextDocument& document) : Notice(Look::Banner), document_(document) {
  startTimer(1000);  // inotify does not see what other machines write to a network drive
  connect(&document, &TextDocument::changed, this, [this] {
    if (!message().isEmpty() && !document_.changedOnDisk()) set(Tone::Muted, {});
  });
}

void DiskBanner::timerEvent(QTimerEvent* /*event*/) {
  if (document_.path().empty()) return;
  const QFileInfo file(qs(document_.path().string()));
  const std::pair now(file.lastModified(), file.size());
  if (std::exchange(seen_, now) == now || !document_.changedOnDisk()) return;
  if (!document_.isModified()) {
    reload();
    return;
  }
  set(Tone::Warning, file.fileName() + " has changed on disk, and you have edits here.",
      "If you load it, Undo brings yours back.",
      {{"Load it", [this] { reload(); }}, {"Keep mine", [this] { set(Tone::Muted, {}); }}});
}

void DiskBanner::reload() {
  try {
    document_.reload();
  } catch (const Error& error) {
    set(Tone::Warning, error.what(), "It has changed on disk. The text here is as it was before.",
        {{"Dismiss", [this] { set(Tone::Muted, {}); }}});
  }
}

}  // namespace tb::ui
