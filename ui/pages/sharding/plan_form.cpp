#include "ui/pages/sharding/plan_form.h"

#include <QCheckBox>
#include <QComboBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QStyledItemDelegate>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/document/scalar.h"
#include "core/hardware/gpus.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/segments.h"

namespace tb::ui {
namespace {

constexpr int kSizeWidth = 58;
constexpr std::int64_t kMaxCount = 1 << 30;

QGridLayout* makeGrid() {
  auto* grid = new QGridLayout;
  grid->setHorizontalSpacing(8);
  grid->setVerticalSpacing(4);
  grid->setColumnStretch(1, 1);
  return grid;
}

QLayout* makeSection(const QString& title, std::initializer_list<QWidget*> fields) {
  QGridLayout* grid = makeGrid();
  grid->addWidget(makeSectionHeading(title), 0, 0, 1, 2);
  for (QWidget* field : fields) {
    const int row = grid->rowCount();
    grid->addWidget(makeLabel(field->accessibleName()), row, 0);
    grid->addWidget(field, row, 1);
  }
  grid->setColumnMinimumWidth(0, QFontMetrics(scaledFont(1)).horizontalAdvance("Sequence length"));
  return grid;
}

QComboBox* makeChoice(const QString& name, const QStringList& choices) {
  auto* box = new QComboBox;
  box->setAccessibleName(name);
  box->setItemDelegate(new QStyledItemDelegate(box));
  box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  box->addItems(choices);
  return box;
}

const char* purposeOf(const std::string& axis) {
  return axis == "dp"     ? "copies"
         : axis == "fsdp" ? "weights"
         : axis == "ep"   ? "experts"
         : axis == "tp"   ? "matrices"
         : axis == "sp"   ? "sequence"
                          : "";
}

/// The field's count, or nothing if it is blank. Throws Error if it is not from 1 to `most`.
std::optional<std::int64_t> countIn(const QLineEdit* field, std::int64_t most) {
  const QString text = field->text().trimmed().remove(',');
  if (text.isEmpty()) return std::nullopt;
  if (text.toLongLong() >= 1 && text.toLongLong() <= most) return text.toLongLong();
  throw Error(
      Error::Kind::Invalid, "bad_value",
      field->accessibleName().toStdString() + " must be a whole number from 1 to " + formatExactCount(most) + ".", "");
}

Value sizeIn(const QLineEdit* field) {
  const std::string text = field->text().trimmed().toStdString();
  const Value size = typeScalar(text);
  return text.empty() ? Value(1) : size.isInteger() ? size : Value(text);
}

}  // namespace

PlanForm::PlanForm(std::function<void()> changed, SetSetting setSetting)
    : changed_(std::move(changed)),
      setSetting_(std::move(setSetting)),
      framework_(makeChoice("Framework", {"Automatic", "PyTorch", "EasyDeL"})),
      devices_(makeField("Devices")),
      hosts_(makeField("Hosts")),
      gpu_(makeChoice("GPU", {})),
      memory_(makeField("Memory")),
      axisRows_(makeGrid()),
      acrossHeading_(makeLabel("Across hosts", Tone::Muted)),
      product_(makeParagraph({}, Tone::Muted)),
      task_(new Segments("Task", {"Train", "Infer"})),
      batch_(makeField("Global batch")),
      sequence_(makeField("Sequence length")),
      microBatches_(makeField("Micro-batches", "1")),
      dtype_(makeChoice("Weights", {"As loaded", "float32", "bfloat16", "float16"})),
      optimizer_(makeChoice("Optimizer", {})),
      checkpointing_(new QCheckBox) {
  QHBoxLayout* heading = makeRow(nullptr);
  heading->addWidget(makeSectionHeading("Mesh"), 1);
  heading->addWidget(acrossHeading_);
  acrossHeading_->setFont(scaledFont(0.87));
  product_->setObjectName("Product");
  QVBoxLayout* mesh = makeColumn(nullptr, {}, 4);
  mesh->addLayout(heading);
  mesh->addLayout(axisRows_);
  mesh->addWidget(product_);

  QVBoxLayout* column = makeColumn(this, {24, 20, 16, 12}, 14);
  column->addLayout(makeCluster());
  column->addLayout(mesh);
  column->addLayout(makeStep());
  column->addStretch();
}

QLineEdit* PlanForm::makeField(const QString& name, const QString& placeholder) {
  QLineEdit* field = makeLineEdit(name, placeholder);
  connect(field, &QLineEdit::textEdited, this, [this] { changed_(); });
  return field;
}

QLayout* PlanForm::makeCluster() {
  hosts_->setToolTip("Left blank, one for every 8 devices. Give it to set the sizes across hosts.");
  memory_->setToolTip("Memory per device, overriding the GPU's.");
  connect(gpu_, &QComboBox::activated, this, [this] { changed_(); });
  framework_->setToolTip("What will run the job. Automatic is PyTorch, unless the job or its settings are EasyDeL's.");
  connect(framework_, &QComboBox::activated, this, [this] { changed_(); });
  return makeSection("Cluster", {framework_, devices_, hosts_, gpu_, memory_});
}

QLayout* PlanForm::makeStep() {
  checkpointing_->setAccessibleName("Checkpointing");
  checkpointing_->setToolTip("Recomputes each layer in the backward pass.");
  for (const sharding::Optimizer& optimizer : sharding::optimizers()) optimizer_->addItem(optimizer.label);
  batch_->setToolTip("Over all devices and micro-batches.");
  optimizer_->setToolTip("With master, the moments and a copy of the weights are in float32.");
  connect(task_, &Segments::chosen, this, [this] { changed_(); });
  connect(optimizer_, &QComboBox::activated, this, [this] { changed_(); });
  connect(checkpointing_, &QCheckBox::clicked, this, [this] { changed_(); });
  connect(dtype_, &QComboBox::activated, this, [this](int index) {
    setSetting_(keys::precision::weights, index == 0 ? Value() : Value(dtype_->currentText().toStdString()));
  });
  return makeSection("Step", {task_, batch_, sequence_, microBatches_, dtype_, optimizer_, checkpointing_});
}

void PlanForm::makeAxes(const Words& names) {
  names_ = names;
  axes_.clear();
  clearLayout(axisRows_);
  QWidget* previous = memory_;
  for (const std::string& name : names) {
    const int row = static_cast<int>(axes_.size());
    const AxisRow& axis = axes_.emplace_back(
        AxisRow{makeLineEdit(qs("Size of " + name), "1"), makeLineEdit(qs(name + " across hosts"), "Auto")});
    axisRows_->addWidget(makeLabel(qs(elided(name, 10))), row, 0);
    axisRows_->addWidget(makeLabel(purposeOf(name), Tone::Muted), row, 1);
    axisRows_->addWidget(axis.size, row, 2);
    axisRows_->addWidget(axis.acrossHosts, row, 3);
    axis.size->setToolTip("-1 takes the devices that remain.");
    for (QLineEdit* field : {axis.size, axis.acrossHosts}) {
      field->setFixedWidth(kSizeWidth);
      field->setAlignment(Qt::AlignRight);
      setTabOrder(std::exchange(previous, field), field);
    }
    connect(axis.size, &QLineEdit::textEdited, this, [this] { editSizes(keys::sharding::axis_dims, &AxisRow::size); });
    connect(axis.acrossHosts, &QLineEdit::textEdited, this,
            [this] { editSizes(keys::sharding::dcn_axis_dims, &AxisRow::acrossHosts); });
  }
}

void PlanForm::editSizes(std::string_view key, QLineEdit* AxisRow::* field) {
  Value::List sizes;
  bool blank = field == &AxisRow::acrossHosts;
  for (const AxisRow& axis : axes_) {
    if ((axis.*field)->text() == "-") return;  // on its way to -1
    blank &= (axis.*field)->text().trimmed().isEmpty();
    sizes.push_back(sizeIn(axis.*field));
  }
  setSetting_(std::string(key), blank ? Value() : Value(sizes));
}

void PlanForm::showSizes(const Value& sizes, QLineEdit* AxisRow::* field) {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    QLineEdit* edit = axes_[axis].*field;
    const Value size = axis < sizes.items().size() ? sizes.items()[axis] : Value();
    const bool beingTyped = edit->hasFocus() && (sizeIn(edit) == size || edit->text() == "-");
    if (!beingTyped) edit->setText(size.isNull() ? QString() : qs(spelling(size)));
  }
}

void PlanForm::showSettings(const Settings& settings, const Capabilities& capabilities) {
  if (gpus_.size() != knownGpus().size() + (capabilities.gpus.empty() ? 0 : 1)) {
    gpus_ = knownGpus();
    if (!capabilities.gpus.empty()) gpus_.insert(gpus_.begin(), capabilities.gpus.front());
    gpu_->clear();
    for (const Gpu& gpu : gpus_) gpu_->addItem(qs(gpu.name));
    gpu_->setCurrentText(qs(sharding::defaultGpu(capabilities).name));
  }
  Words names = settings[keys::sharding::axis_names].texts();
  names.resize(std::min(names.size(), sharding::kMaxAxes));
  if (names != names_) makeAxes(names);
  showSizes(settings[keys::sharding::axis_dims], &AxisRow::size);
  showSizes(settings[keys::sharding::dcn_axis_dims], &AxisRow::acrossHosts);
  const bool across = hosts_->text().toLongLong() > 1 || settings.isChanged(keys::sharding::dcn_axis_dims) ||
                      std::ranges::any_of(axes_, [](const AxisRow& axis) { return axis.acrossHosts->hasFocus(); });
  acrossHeading_->setVisible(across);
  for (const AxisRow& axis : axes_) axis.acrossHosts->setVisible(across);
  dtype_->setCurrentIndex(std::max(0, dtype_->findText(qs(settings.get(keys::precision::weights)))));
  for (QWidget* field : std::initializer_list<QWidget*>{optimizer_, checkpointing_})
    field->setEnabled(task_->current() == 0);
}

void PlanForm::followWorkload(const Settings& settings, const Conditions& workload) {
  const auto changes = [this](std::string_view key, const Value& value) {
    const bool changed = followed_[key] != value;
    followed_.set(key, value);
    return changed;
  };
  const sharding::Step step = sharding::workloadStep({}, settings, workload, 1);
  if (changes("training", step.training)) task_->setCurrent(step.training ? 0 : 1);
  if (changes("batch", workload[keys::workload::batch_size])) batch_->clear();
  if (changes("sequence", step.sequenceLength)) sequence_->clear();
  if (changes("micro", step.microBatches)) microBatches_->clear();
  if (changes("optimizer", step.optimizer->name)) optimizer_->setCurrentText(step.optimizer->label);
  if (changes("checkpointing", step.checkpointing)) checkpointing_->setChecked(step.checkpointing);
}

std::optional<sharding::Framework> PlanForm::framework() const {
  if (framework_->currentIndex() == 0) return std::nullopt;
  return framework_->currentIndex() == 1 ? sharding::Framework::PyTorch : sharding::Framework::EasyDeL;
}

void PlanForm::showPlan(const sharding::Plan& plan) {
  const auto& [model, settings, cluster, step, mostMeshes, frameworkReason] = plan.request;
  devices_->setPlaceholderText(QString::number(cluster.devices));
  hosts_->setPlaceholderText(QString::number(cluster.hostCount()));
  memory_->setPlaceholderText(qs(formatBytes(plan.capacity())));
  batch_->setPlaceholderText(QString::number(step.batchSize));
  microBatches_->setPlaceholderText(QString::number(step.microBatches));
  sequence_->setPlaceholderText(step.sequenceLength ? QString::number(*step.sequenceLength) : "None");
  Words factors;
  for (const std::int64_t size : plan.dims) factors.push_back(std::to_string(size));
  product_->setText(qs(factors.empty()
                           ? "✕ Not a mesh of " + counted(static_cast<std::size_t>(cluster.devices), "device")
                           : "✓ " + join(factors, " × ") + " = " + formatExactCount(cluster.devices)));
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    axes_[axis].acrossHosts->setPlaceholderText(axis < plan.hostsAlong.size() ? QString::number(plan.hostsAlong[axis])
                                                                              : "1");
  }
}

sharding::Request PlanForm::request(std::shared_ptr<const sharding::Model> model, const Settings& settings,
                                    const Conditions& workload) const {
  const std::int64_t ranks = std::min(workload[keys::workload::ranks].integer().value_or(1), sharding::kMaxDevices);
  sharding::Cluster cluster{
      countIn(devices_, sharding::kMaxDevices).value_or(ranks > 1 ? ranks : sharding::kUsualDevicesPerHost),
      countIn(hosts_, sharding::kMaxDevices), gpus_.at(static_cast<std::size_t>(gpu_->currentIndex()))};
  if (cluster.devices % cluster.hosts.value_or(1) != 0)
    throw Error(Error::Kind::Invalid, "bad_value", "The devices cannot be spread evenly over that many hosts.", "");
  if (const std::string memory = memory_->text().trimmed().toStdString(); !memory.empty()) {
    const double bytes = parseBytes(memory).value_or(parseBytes(memory + "GiB").value_or(0));
    if (bytes < 1 || bytes > 1e18)
      throw Error(Error::Kind::Invalid, "bad_value", "Memory must be a size such as 40 GiB.", "");
    cluster.gpu.memoryBytes = static_cast<std::int64_t>(bytes);
  }
  sharding::Step step = sharding::workloadStep(*model, settings, workload, cluster.devices);
  step.training = task_->current() == 0;
  step.batchSize = countIn(batch_, kMaxCount).value_or(step.batchSize);
  if (const auto length = countIn(sequence_, kMaxCount)) step.sequenceLength = length;
  step.microBatches = countIn(microBatches_, kMaxCount).value_or(step.microBatches);
  step.optimizer = &sharding::optimizers().at(static_cast<std::size_t>(optimizer_->currentIndex()));
  step.checkpointing = checkpointing_->isChecked();
  return {std::move(model), settings, cluster, step};
}

}  // namespace tb::ui
