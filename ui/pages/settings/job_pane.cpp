#include "ui/pages/settings/job_pane.h"

#include <QFileDialog>
#include <QIntValidator>
#include <QLineEdit>

#include "ui/pages/settings/text_editor.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/release_box.h"
#include "ui/widgets/unmodelled_list.h"

namespace tb::ui {

JobPane::JobPane(Workspace& workspace)
    : workspace_(workspace),
      kind_(makeLabel({}, Tone::Muted)),
      version_(new ReleaseBox),
      devices_(makeLineEdit("Devices", "Devices")),
      accelerate_(makeButton({}, "link")),
      save_(makeButton("Save")),
      notice_(new Notice),
      unmodelled_(new UnmodelledList),
      editor_(new TextEditor("Job text", workspace.job, false)) {
  accelerate_->setObjectName("Accelerate file");
  save_->setObjectName("Save job");
  devices_->setValidator(new QIntValidator(1, 1 << 30, this));
  devices_->setMaximumWidth(fontMetrics().horizontalAdvance("Devices") + 36);
  QHBoxLayout* tools = makeRow(nullptr);
  tools->addWidget(kind_, 1);
  tools->addWidget(accelerate_);
  tools->addWidget(devices_);
  tools->addWidget(version_);
  tools->addWidget(save_);
  QVBoxLayout* top = makeColumn(nullptr, {16, 0, 16, 8}, 8);
  top->addLayout(tools);
  top->addWidget(notice_);
  top->addWidget(unmodelled_);
  QVBoxLayout* column = makeColumn(this);
  column->addLayout(top);
  column->addWidget(editor_, 1);

  connect(version_, &QComboBox::activated, this, [this] { workspace_.job.setVersion(version_->version()); });
  connect(devices_, &QLineEdit::textEdited, this, [this](const QString& count) {
    workspace_.setDevices(count.toLongLong() > 0 ? std::optional<std::int64_t>(count.toLongLong()) : std::nullopt);
  });
  connect(accelerate_, &QPushButton::clicked, this, &JobPane::chooseAccelerateFile);
  connect(save_, &QPushButton::clicked, this, [this] {
    workspace_.withJob([](JobDocument& job) { job.save(); });
    display();
  });
  connect(&workspace.job, &JobDocument::changed, this, &JobPane::display);
  // Queued, since the editor can centre a line only once it has its size.
  connect(
      &workspace, &Workspace::opened, this,
      [this] {
        const Diagnostics& found = workspace_.job.diagnostics();
        if (!found.empty() && isVisible()) goTo(found.front().span.begin);
      },
      Qt::QueuedConnection);
}

void JobPane::goTo(std::size_t offset) {
  editor_->goTo(offset);
}

void JobPane::chooseAccelerateFile() {
  const bool hasOne = !workspace_.job.accelerateFile().empty();
  const QString chosen =
      hasOne ? QString()
             : QFileDialog::getOpenFileName(this, "The job's Accelerate file", qs(workspace_.job.folder().string()),
                                            "Accelerate files (*.yaml *.yml *.json);;All files (*)");
  workspace_.withJob([&](JobDocument& job) { job.setAccelerateFile(chosen.toStdString()); });
}

void JobPane::display() {
  const JobDocument& job = workspace_.job;
  if (!job.isOpen()) return;
  const Target& target = *job.file().target;
  kind_->setText(qs(target.label));
  version_->display(target, job.version());
  devices_->setVisible(target.hasDeviceMesh);
  accelerate_->setVisible(target.takesAccelerateFile);
  accelerate_->setText(job.accelerateFile().empty()
                           ? QString("Accelerate file…")
                           : plainCaption("Without " + qs(elided(job.accelerateFile().filename().string(), 24))));
  unmodelled_->display(job.file().reading.unmodelled, offerCommand(job.file().reading.command));
  save_->setEnabled(job.isModified());
  const auto outdated =
      std::ranges::count_if(job.diagnostics(), [](const Diagnostic& one) { return one.fix && one.fix->safe; });
  notice_->set(Tone::Warning,
               outdated == 0 ? QString()
                             : qs("This has " +
                                  counted(static_cast<std::size_t>(outdated), "deprecated or mistyped spelling") + "."),
               {}, {{"Migrate", [this] { workspace_.withJob([](JobDocument& one) { one.migrate(); }); }}});
}

}  // namespace tb::ui
