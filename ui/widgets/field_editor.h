#pragma once

#include <QWidget>
#include <functional>

#include "core/hardware/capabilities.h"
#include "core/settings/schema/schema.h"

namespace tb::ui {

/// The control for one field of the schema.
class FieldEditor : public QWidget {
 public:
  using Commit = std::function<void(const Value&)>;

  /// Creates the control for a field. `commit` receives the user's value, valid or not; the validator checks it.
  static FieldEditor* create(const Field& field, const Commit& commit);

  virtual void display(const Value& value, const Capabilities& capabilities) = 0;
};

}  // namespace tb::ui
