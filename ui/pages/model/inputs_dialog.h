#pragma once

#include <QDialog>
#include <array>
#include <vector>

#include "core/model/model_info.h"
#include "core/settings/sections/input_specs.h"

class QGridLayout;
class QScrollArea;

namespace tb::ui {

class Notice;

/// Edits workload.inputs: a row for each input of each sample. An empty cell keeps what the model has.
class InputsDialog : public QDialog {
 public:
  /// `loaded` are the inputs as last seen. An exported model's go by position, and need no names.
  InputsDialog(const Value& written, std::vector<InputInfo> loaded, bool exported, QWidget* parent);

  /// The edited value of workload.inputs. Valid once the dialog is accepted.
  Value inputs() const;

 private:
  using Cells = std::array<QString, 5>;  // name, shape, dtype, low and high, as typed
  using Sample = std::vector<Cells>;

  const InputInfo* loadedInput(const QString& name) const;
  InputSamples entries() const;
  void addSample();
  void rebuild();
  void addInputRow(std::size_t sample, std::size_t index);
  void validate();

  std::vector<InputInfo> loaded_;
  bool exported_;
  std::vector<Sample> samples_;
  QGridLayout* grid_ = nullptr;
  QScrollArea* area_;
  Notice* problem_;
  QPushButton* apply_;
};

}  // namespace tb::ui
