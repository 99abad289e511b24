#pragma once

#include <QDateTime>

#include "ui/widgets/notice.h"

namespace tb::ui {

class TextDocument;

/// Reloads a document whose file has changed, or asks first if it has edits.
class DiskBanner : public Notice {
 public:
  explicit DiskBanner(TextDocument& document);

 protected:
  void timerEvent(QTimerEvent* event) override;

 private:
  void reload();

  TextDocument& document_;
  std::pair<QDateTime, qint64> seen_;  // the file's time and size
};

}  // namespace tb::ui
