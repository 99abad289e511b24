#pragma once

#include <QAbstractButton>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScrollArea>
#include <QScrollBar>

#include "profiling/host/local/local_machine.h"
#include "profiling/host/machines.h"
#include "tests/support/checks.h"
#include "ui/shell/main_window.h"
#include "ui/theme/theme.h"

namespace tb::ui {

/// The real window on the real runner, used through the mouse and the keys. What it cannot find is fatal.
struct WindowDriver {
  static constexpr int kPatienceMs = 300'000;

  explicit WindowDriver(const std::string& python = {}) : machine(python) {
    window.resize(1440, 900);
    window.show();
    window.activateWindow();
    require(QTest::qWaitForWindowActive(&window), "an active window");
  }

  /// Keeps the user's own settings and results out of it.
  static void setUpApplication() {
    static const QTemporaryDir kHome;
    for (const char* variable : {"XDG_CONFIG_HOME", "XDG_DATA_HOME"}) qputenv(variable, kHome.path().toUtf8());
    QCoreApplication::setOrganizationName("tunebench");
    Theme::instance().setMode(Theme::Mode::Light);
  }

  static void require(bool met, const QString& what) {
    if (!met) qFatal("Could not find %s", qPrintable(what));
  }

  /// A visible widget by its object name, accessible name or caption.
  template <typename Widget>
  Widget* find(const QString& name) {
    QCoreApplication::processEvents();
    for (Widget* widget : window.findChildren<Widget*>()) {
      const bool named =
          widget->objectName() == name || widget->accessibleName() == name || widget->property("text") == name;
      if (named && widget->isVisible()) return widget;
    }
    require(false, name);
    return nullptr;
  }

  void click(const QString& name) { QTest::mouseClick(find<QAbstractButton>(name), Qt::LeftButton); }
  void press(Qt::Key key, Qt::KeyboardModifiers modifiers = Qt::ControlModifier) {
    QTest::keyClick(window.windowHandle(), key, modifiers);
  }

  void enter(const QString& name, const QString& text) {
    auto* field = find<QLineEdit>(name);
    field->setFocus();
    field->selectAll();
    QTest::keyClicks(field, text);
    QTest::keyClick(field, Qt::Key_Return);
  }

  void typeAtEnd(const QString& text) {
    auto* editor = find<QPlainTextEdit>("Study text");
    editor->setFocus();
    editor->moveCursor(QTextCursor::End);
    QTest::keyClicks(editor, text);
  }

  bool shows(const QString& text) {
    QCoreApplication::processEvents();
    const auto labels = window.findChildren<QLabel*>();
    return std::any_of(labels.begin(), labels.end(),
                       [&](QLabel* label) { return label->isVisible() && label->text().contains(text); });
  }

  /// Whether the page is whole in the smallest supported window, with no scrolling sideways.
  bool fitsSmallestWindow() {
    constexpr QSize kSmallest(1100, 700);
    window.resize(kSmallest);
    QTest::qWait(50);  // nested layouts settle one event at a time
    const auto isClipped = [](const QScrollArea* area) {
      return area->isVisible() && area->horizontalScrollBar()->maximum() > 0;
    };
    const auto areas = window.findChildren<QScrollArea*>();
    return window.size() == kSmallest && std::none_of(areas.begin(), areas.end(), isClipped);
  }

  /// For the message of a failure.
  QString everyText() {
    QStringList texts;
    for (const QLabel* label : window.findChildren<QLabel*>()) {
      if (label->isVisible()) texts << label->text();
    }
    return texts.join(" | ");
  }

  std::string studyText() { return find<QPlainTextEdit>("Study text")->toPlainText().toStdString(); }

  Scratch scratch;
  LocalMachine machine;
  Workspace workspace{machine, [](const Placement& where) { return makeMachine(where, ChildProcess::Terminal::None); }};
  MainWindow window{workspace};
};

}  // namespace tb::ui
