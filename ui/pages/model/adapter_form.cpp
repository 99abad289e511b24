#include "ui/pages/model/adapter_form.h"

#include "core/settings/schema/lenient.h"
#include "core/settings/sections/fine_tuning.h"
#include "core/settings/study/study_edits.h"
#include "ui/widgets/field_form.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr const char* kSwitch = "adapter.switch";  // no key of a study: it stands for the mapping as a whole

const Fields& formFields() {
  static const Fields fields = [] {
    Fields all = adapterFields();
    all.insert(all.begin(), {kSwitch, "LoRA", FieldType::Flag, false, "Trains only an adapter, which peft adds."});
    return all;
  }();
  return fields;
}

Edits editAdapter(const Study& study, const Field& field, const Value& value) {
  if (field.key == kSwitch) {
    if (value.isTrue() && study.conditions[keys::workload::adapter].isMap()) return {};
    return editCondition(study, *findField(studyFields(), keys::workload::adapter),
                         value.isTrue() ? Value::map() : Value());
  }
  const Path path = spelledPath(study.root, split("workload." + field.key, '.'));
  if (value != field.defaultValue) return {Edit::set(path, value)};
  if (study.root.findPath(path) == nullptr) return {};
  // Without its last key, the mapping would be null, which turns the adapter off.
  const Path whole(path.begin(), path.end() - 1);
  return {study.root.findPath(whole)->entries().size() == 1 ? Edit::set(whole, Value::map()) : Edit::remove(path)};
}

}  // namespace

AdapterForm::AdapterForm(Workspace& workspace) : workspace_(workspace), form_(new FieldForm(formFields())) {
  makeColumn(this)->addWidget(form_);
  connect(form_, &FieldForm::edited, this, [this](const Field& field, const Value& value) {
    workspace_.edit([&](const Study& study) { return editAdapter(study, field, value); });
  });
  connect(form_, &FieldForm::fixChosen, &workspace, &Workspace::applyFix);
  connect(&workspace.document, &StudyDocument::changed, this, &AdapterForm::showStudy);
}

void AdapterForm::showStudy() {
  const Study& study = workspace_.study();
  const Value& adapter = study.conditions[keys::workload::adapter];
  const bool canTakeOne = !study.isCommand() && !(study.model && study.model->kind == ModelSource::Kind::Exported);
  setVisible(canTakeOne || !adapter.isNull());
  setEnabled(workspace_.document.parses());

  Diagnostics known;  // the study has them already
  const FieldValues read = readAdapter(adapter, known);
  FieldValues values(formFields());
  for (const Field& field : adapterFields()) values.copyAt(field.key, read);
  values.setAt(kSwitch, !adapter.isNull());

  // What is about no single row, such as an unknown key, stands under the switch.
  Study shown;
  shown.root = study.root;
  shown.diagnostics = study.diagnostics;
  const Path whole = spelledPath(study.root, {"workload", "adapter"});
  for (Diagnostic& found : shown.diagnostics) {
    if (!startsWith(found.path, whole) || findField(adapterFields(), "adapter." + canonicalKey(found.path.back())))
      continue;
    found.path = whole;
    found.path.emplace_back("switch");
  }
  form_->display(values, shown, {"workload"}, workspace_.document.capabilities());
  form_->setFilter(adapter.isNull() ? kSwitch : "", false);
}

}  // namespace tb::ui
