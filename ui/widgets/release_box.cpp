#include "ui/widgets/release_box.h"

#include <QStyledItemDelegate>

#include "ui/base/strings.h"

namespace tb::ui {

ReleaseBox::ReleaseBox() {
  setAccessibleName("Release");
  setItemDelegate(new QStyledItemDelegate(this));
  setSizeAdjustPolicy(AdjustToContents);
}

void ReleaseBox::display(const Target& target, const std::string& version) {
  if (std::exchange(target_, &target) != &target) {
    clear();
    addItem("Default rules", QString());
    for (const std::string& release : target.releases) addItem(qs("Release " + release), qs(release));
  }
  setCurrentIndex(std::max(0, findData(qs(version))));
  setVisible(count() > 1);
}

}  // namespace tb::ui
