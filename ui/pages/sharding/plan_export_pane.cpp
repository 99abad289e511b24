#include "ui/pages/sharding/plan_export_pane.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QPlainTextEdit>

#include "core/base/error.h"
#include "core/targets/sharding_export.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/save_dialog.h"
#include "ui/widgets/segments.h"

namespace tb::ui {
namespace {

QStringList shardingLabels() {
  QStringList labels;
  for (const Target* target : shardingTargets()) labels << qs(target->sharding.value().label);
  return labels;
}

}  // namespace

PlanExportPane::PlanExportPane()
    : targets_(new Segments("Target", shardingLabels())),
      copy_(makeButton("Copy")),
      save_(makeButton("Save…")),
      text_(makeCodeView("Exported plan")),
      notice_(new Notice(Notice::Look::Plain)) {
  text_->setProperty("look", "panel");
  highlightSyntax(text_->document());
  QHBoxLayout* top = makeRow(nullptr);
  top->addWidget(targets_);
  top->addStretch();
  top->addWidget(copy_);
  top->addWidget(save_);
  QVBoxLayout* column = makeColumn(this, {}, 6);
  column->addLayout(top);
  column->addWidget(text_, 1);
  column->addWidget(notice_);
  connect(targets_, &Segments::chosen, this, &PlanExportPane::preview);
  connect(copy_, &QPushButton::clicked, this, [this] { QGuiApplication::clipboard()->setText(text_->toPlainText()); });
  connect(save_, &QPushButton::clicked, this, &PlanExportPane::save);
}

void PlanExportPane::display(std::shared_ptr<const sharding::Plan> plan, std::string model) {
  const bool isNew = !plan_ || plan_->framework() != plan->framework();
  plan_ = std::move(plan);
  model_ = std::move(model);
  const std::vector<const Target*> all = shardingTargets();
  const bool torch = plan_->framework() == sharding::Framework::PyTorch;
  for (std::size_t index = 0; index < all.size(); ++index) {
    targets_->setOffered(static_cast<int>(index), !torch || !needsEasyDelPlan(*all[index]));
    if (isNew && (torch ? all[index]->isOurs() : index == 0)) targets_->setCurrent(static_cast<int>(index));
  }
  preview();
}

const Target& PlanExportPane::target() const {
  return *shardingTargets()[static_cast<std::size_t>(targets_->current())];
}

void PlanExportPane::preview() {
  if (!plan_) return;
  QString text;
  try {
    const PlanExport made = exportPlan(*plan_, target(), model_);
    text = qs(made.text);
    notice_->set(Tone::Muted, qs(join(made.notes, " ")));
  } catch (const Error& error) {
    std::vector<Action> actions;
    if (target().sharding.value().needsModel && !hasErrors(plan_->diagnostics)) {
      actions.push_back({"Show Python", [this] {
                           targets_->setCurrent(1);
                           preview();
                         }});
    }
    notice_->set(Tone::Warning, error.what(), {}, actions);
  }
  if (text != text_->toPlainText()) text_->setPlainText(text);
  for (QPushButton* button : {copy_, save_}) button->setEnabled(!text.isEmpty());
}

void PlanExportPane::save() {
  QStringList extensions;
  for (const Layout& layout : target().layouts) {
    for (const FileFormat format : layout.formats)
      extensions << (format == FileFormat::Python ? "py" : format == FileFormat::Flags ? "sh" : qs(nameOf(format)));
  }
  extensions.removeDuplicates();
  const auto path = askWhereToSave(this, "Save the plan", qs(target().name + "_sharding"), extensions);
  if (!path) return;
  try {
    writeFile(*path, exportPlan(*plan_, target(), model_, path->string()).text);
    notice_->set(Tone::Muted, "Written to " + qs(path->string()));
  } catch (const Error& error) {
    notice_->set(Tone::Error, error.what(), qs(error.remedy()));
  }
}

}  // namespace tb::ui
