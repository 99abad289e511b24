#pragma once

class QMainWindow;

namespace tb::ui {

/// Lets the user find and trigger any enabled command of the window's menus. Returns at once.
void showCommandPalette(QMainWindow& window);

}  // namespace tb::ui
