#pragma once

#include <QStringList>
#include <filesystem>
#include <optional>

class QWidget;

namespace tb::ui {

/// A name without an extension gets that of the chosen format. Empty if the user cancels.
std::optional<std::filesystem::path> askWhereToSave(QWidget* parent, const QString& title, const QString& stem,
                                                    const QStringList& extensions);

}  // namespace tb::ui
