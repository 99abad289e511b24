#pragma once

#include <QStringList>
#include <filesystem>
#include <optional>

class QWidget;

namespace tb::ui {

/// Asks for a file to save to, adding the chosen format's extension if it has none. Empty if the user cancels.
std::optional<std::filesystem::path> askWhereToSave(QWidget* parent, const QString& title, const QString& stem,
                                                    const QStringList& extensions);

}  // namespace tb::ui
