#pragma once

class QCustomPlot;
class QString;
class QWidget;

namespace tb::ui {

/// A transparent plot that fills `host`.
QCustomPlot* makePlot(QWidget* host, const QString& name);
/// Empties a plot, and gives its axes the theme's colours.
void restart(QCustomPlot& plot);

}  // namespace tb::ui
