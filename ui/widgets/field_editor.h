#pragma once

#include <QWidget>
#include <functional>

#include "core/settings/capabilities.h"
#include "core/settings/schema.h"

namespace tb::ui {

/// The control for one field of the schema.
class FieldEditor : public QWidget {
 public:
  using Commit = std::function<void(const Value&)>;

  /// `commit` gets what the user chose or typed, valid or not: judging it is for the validator.
  static FieldEditor* create(const Field& field, const Commit& commit);

  virtual void display(const Value& value, const Capabilities& capabilities) = 0;
};

}  // namespace tb::ui
