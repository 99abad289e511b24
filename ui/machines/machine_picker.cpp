#include "ui/machines/machine_picker.h"

#include <QMenu>
#include <QSettings>

#include "core/document/json.h"
#include "ui/machines/machine_dialog.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr const char* kSetting = "machines";
constexpr std::size_t kLongestLabel = 40;

std::vector<Placement> savedMachines() {
  std::vector<Placement> machines;
  for (const QString& line : QSettings().value(kSetting).toStringList()) {
    if (const auto value = parseJson(line.toStdString())) machines.push_back(Placement::fromValue(*value));
  }
  return machines;
}

/// Replaces the saved machine that has `old`'s label, or removes it if `kept` is empty.
void replaceSaved(const Placement& old, const std::optional<Placement>& kept) {
  std::vector<Placement> machines = savedMachines();
  std::erase_if(machines, [&](const Placement& one) { return one.label() == old.label(); });
  if (kept) machines.push_back(*kept);
  std::ranges::sort(machines, {}, &Placement::label);
  QStringList lines;
  for (const Placement& one : machines) lines.append(qs(toJsonLine(one.toValue())));
  QSettings().setValue(kSetting, lines);
}

QString captionOf(const Placement& placement) {
  return plainCaption(qs(elided(placement.label(), kLongestLabel)));
}

void listMachines(QMenu& menu, Workspace& workspace) {
  menu.clear();
  const Placement current = workspace.placement();
  std::vector<Placement> machines = savedMachines();
  machines.insert(machines.begin(), Placement());
  const auto same = std::ranges::find(machines, current.label(), &Placement::label);
  (same != machines.end() ? *same : machines.emplace_back()) = current;  // a run that was picked up brings its own
  for (const Placement& one : machines) {
    QAction* action = menu.addAction(captionOf(one), &workspace, [&workspace, one] { workspace.setPlacement(one); });
    action->setCheckable(true);
    action->setChecked(one == current);
  }
  menu.addSeparator();
  const auto edit = [&workspace, &menu](const Placement& start) {
    askForMachine(start, windowOf(menu), [&workspace](const Placement& chosen) {
      if (workspace.setPlacement(chosen)) replaceSaved(chosen, chosen);
    });
  };
  menu.addAction("&Add a machine or a cluster…", &workspace, [edit] { edit({}); });
  if (!current.isLocal()) {
    menu.addAction("&Change " + captionOf(current) + "…", &workspace, [edit, current] { edit(current); });
    menu.addAction("&Forget " + captionOf(current), &workspace, [&workspace, current] {
      if (workspace.setPlacement({})) replaceSaved(current, std::nullopt);
    });
  }
  for (QAction* action : menu.actions()) action->setEnabled(!workspace.run.isRunning());
}

}  // namespace

QWidget* windowOf(QMenu& menu) {
  QWidget* widget = &menu;
  while (widget->parentWidget() != nullptr) widget = widget->parentWidget();
  return widget;
}

void offerMachines(QMenu& menu, Workspace& workspace) {
  QObject::connect(&menu, &QMenu::aboutToShow, &workspace, [&menu, &workspace] { listMachines(menu, workspace); });
}

QPushButton* makeMachinePicker(Workspace& workspace) {
  QPushButton* button = makeButton({}, "picker");
  button->setAccessibleName("Machine");
  button->setToolTip("Where models run");
  button->setMenu(new QMenu(button));
  offerMachines(*button->menu(), workspace);
  const auto display = [button, &workspace] { button->setText(captionOf(workspace.placement())); };
  QObject::connect(&workspace, &Workspace::checksChanged, button, display);
  display();
  return button;
}

}  // namespace tb::ui
