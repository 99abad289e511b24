#include "ui/state/workspace.h"

#include "core/settings/study/study_edits.h"
#include "core/targets/job_study.h"
#include "core/workflows/resumption.h"

namespace tb::ui {

Workspace::Workspace(const Machine& local, MachineMaker makeMachine)
    : machine_(local, std::move(makeMachine)), model(machine_), run(machine_) {
  setCapabilities(local.knownCapabilities());
  connect(&job, &JobDocument::changed, this, &Workspace::followJob);
  connect(&model, &ModelState::changed, this, &Workspace::followModel);
  connect(&document, &StudyDocument::changed, this, &Workspace::followStudy);
  connect(&run, &RunState::resultChanged, this, &Workspace::chooseTraces);
  connect(&run, &RunState::resultChanged, this, &Workspace::followStudy);
  connect(&run, &RunState::finished, this, &Workspace::adoptFinalists);
  connect(&run, &RunState::finished, this, [this] {
    if (placement().slurm && !document.capabilities().probed) probe();  // a job has now seen a node
  });
  connect(&run, &RunState::failed, this, &Workspace::problem);
}

bool Workspace::attempt(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    emit problem(error);
  } catch (const fs::filesystem_error& error) {
    emit problem({Error::Kind::Unreadable, "unreadable_file", error.what(), "Check the path."});
  }
  return false;
}

bool Workspace::save(const fs::path& path) {
  return attempt([&] { document.save(path); });
}

bool Workspace::edit(const std::function<std::vector<Edit>(const Study&)>& plan) {
  document.settle();
  return attempt([&] { document.apply(plan(study())); });
}

void Workspace::applyFix(const Fix& fix) {
  edit([edits = fix.edits](const Study&) { return edits; });
}

bool Workspace::withJob(const std::function<void(JobDocument&)>& action) {
  job.settle();
  return attempt([&] { action(job); });
}

void Workspace::reloadJob() {
  studyFromJob_.clear();
  job.reload();
}

bool Workspace::isJobFile(const fs::path& path) const {
  std::error_code ignored;
  return job.isOpen() && fs::equivalent(path, job.path(), ignored);
}

void Workspace::setGpu(std::optional<Gpu> gpu) {
  Assumptions assumptions = document.assumptions();
  assumptions.gpu = std::move(gpu);
  setAssumptions(assumptions);
}

void Workspace::setDevices(std::optional<std::int64_t> devices) {
  Assumptions assumptions = document.assumptions();
  assumptions.devices = devices;
  setAssumptions(assumptions);
}

void Workspace::setAssumptions(const Assumptions& assumptions) {
  document.setAssumptions(assumptions);
  job.setAssumptions(
      {.gpu = assumptions.gpu, .devices = assumptions.devices});  // the study may have another model by now
}

void Workspace::followModel() {
  Assumptions assumptions = document.assumptions();
  if (!assumptions.model && !model.info()) return;
  assumptions.model.reset();
  if (model.info() && study().model) {
    assumptions.model = ModelFacts::fromConfig(*study().model, study().conditions.get(keys::workload::sequence_length))
                            .with(*model.info());
  }
  document.setAssumptions(assumptions);
}

void Workspace::followJob() {
  const bool untouched =
      document.text() == studyFromJob_ && !document.isTyping() && run.result() == nullptr && !run.isRunning();
  if (!job.isOpen() || !untouched || hasErrors(job.diagnostics())) return;
  studyFromJob_ = studyTextFor(job.file());
  if (studyFromJob_ != document.text()) document.load({studyFromJob_}, {}, job.folder());
}

void Workspace::select(const std::string& candidate) {
  const Candidate* found = study().find(candidate);
  if (found == nullptr || (candidate == selected_ && openedTrace_.empty())) return;
  selected_ = candidate;
  selectedIndex_ = static_cast<std::size_t>(found - study().candidates.data());
  openedTrace_.clear();
  chooseTraces();
  emit selectionChanged();
}

void Workspace::followStudy() {
  const std::vector<Candidate>& candidates = study().candidates;
  // When its name goes, the selection stays in its place: the candidate may only have been renamed.
  if (selected() == nullptr && !candidates.empty())
    select(candidates[std::min(selectedIndex_, candidates.size() - 1)].name);
  if (selected() != nullptr) selectedIndex_ = static_cast<std::size_t>(selected() - candidates.data());
  if (!run.isRunning()) model.follow(study());  // loading a model would disturb the timing
}

void Workspace::probe() {
  probing_.start(
      [this](const std::stop_token& stop, const BackgroundTask::Post& post) {
        const Capabilities capabilities = machine_.probe(stop);
        post([this, capabilities, checks = machine_.checks(capabilities, stop)] {
          checks_ = checks;
          setCapabilities(capabilities);
        });
      },
      [this](const Error* error) {
        if (error != nullptr) checks_ = checklist(*error);
        emit checksChanged();
      });
}

void Workspace::setCapabilities(const Capabilities& capabilities) {
  document.setCapabilities(capabilities);
  job.setCapabilities(capabilities);
}

bool Workspace::setPlacement(const Placement& placement) {
  if (run.isRunning() || !attempt([&] { machine_.choose(placement); })) return false;
  checks_.clear();
  setCapabilities(machine_.knownCapabilities());
  emit checksChanged();
  probe();
  if (model.isLoading() || model.error()) model.load(study());
  return true;
}

void Workspace::resumeRun() {
  if (run.isRunning() || run.result() == nullptr || asksBefore([this] { resumeRun(); })) return;
  attempt([&] {
    RunRequest request = resumeRequest(run.folder());
    request.trusted |= model.trusts(study().model) && study().model->absoluteName() == run.result()->model;
    const Placement where = placementForResuming(run.folder(), placement());
    if (where != placement() && !setPlacement(where)) return;
    searching_ = request.search.has_value();
    run.start(std::move(request));
    emit pageWanted(Page::Compare);
  });
}

void Workspace::startRun() {
  start({}, std::nullopt);
}

void Workspace::startSearch(const Objective& objective, SearchRequest search) {
  job.settle();
  if (job.isOpen()) search.jobText = job.text();
  start(objective, search);
}

void Workspace::adoptFinalists() {
  if (!std::exchange(searching_, false) || run.result() == nullptr || !run.result()->search) return;
  const RunResult result = *run.result();
  for (const CandidateResult& one : result.candidates) {
    if (one.status != Status::Ok || one.wasOnlyScreened() || study().find(one.name) != nullptr) continue;
    edit([&](const Study& now) { return addCandidate(now, one.name, one.settings); });
  }
  const bool repaired = result.search->wasRepair && result.candidates.back().status == Status::Ok;
  select(repaired ? result.candidates.back().name : result.winner.value_or(""));
}

void Workspace::start(const Objective& objective, const std::optional<SearchRequest>& search) {
  if (run.isRunning() || !document.isOpen()) return;
  document.settle();
  if (const auto& blocker = study().blocker) {
    emit problem({Error::Kind::Invalid, blocker->code, blocker->message, "Nothing can run until that is fixed."});
    return;
  }
  if (asksBefore([this, objective, search] { start(objective, search); })) return;
  const fs::path parent = document.path().empty() ? dataFolder() / "results" : document.folder() / "tunebench-results";
  const auto pathIn = search && search->repair.empty() ? ResultFolder::searchPath : ResultFolder::freshPath;
  run.start({document.text(), document.folder(), pathIn(parent, fs::path(name()).stem().string()),
             model.trusts(study().model), objective, search});
  searching_ = search.has_value();
  emit pageWanted(Page::Compare);
}

bool Workspace::asksBefore(const std::function<void()>& action) {
  if (!unconfirmed_ || study().model != unconfirmed_) return false;
  emit consentWanted(qs(unconfirmed_->absoluteName()), [this, action, shown = unconfirmed_] {
    if (unconfirmed_ == shown) unconfirmed_.reset();
    action();
  });
  return true;
}

void Workspace::tryAsCandidate(const std::string& name, const Settings& settings) {
  const auto& all = study().candidates;
  const auto same = std::ranges::find(all, settings, &Candidate::settings);
  const std::string chosen = same != all.end() ? same->name : unusedName(study(), name);
  if (same == all.end() && !edit([&](const Study& now) { return addCandidate(now, chosen, settings); })) return;
  select(chosen);
  emit pageWanted(Page::Settings);
}

void Workspace::trustModel() {
  if (study().model) model.trust(*study().model);
}

void Workspace::closeTrace() {
  openedTrace_.clear();
  chooseTraces();
  emit selectionChanged();
}

void Workspace::chooseTraces() {
  if (!openedTrace_.empty()) {
    traces.show({{openedTrace_.filename().string(), openedTrace_}}, false);
    return;
  }
  std::vector<ShownTrace> wanted;
  const auto add = [&](const std::string& name) {
    const CandidateResult* candidate = run.find(name);
    const auto file = candidate != nullptr ? run.folder().member(candidate->trace) : std::nullopt;
    if (file) wanted.insert(wanted.begin(), {name, *file});
    return file.has_value();
  };
  if (add(selected_) && selected_ != run.result()->baseline) add(run.result()->baseline);
  traces.show(wanted, true);
}

std::string Workspace::letterOf(std::string_view candidate) const {
  const Candidate* found = study().find(candidate);
  return found != nullptr ? candidateLetter(static_cast<std::size_t>(found - study().candidates.data())) : "";
}

std::string Workspace::name() const {
  if (!document.isOpen()) return openedTrace_.filename().string();
  if (!document.path().empty()) return document.path().filename().string();
  if (job.isOpen()) return job.path().stem().string() + "-study";
  return study().model ? study().model->shortName() : "study";
}

}  // namespace tb::ui
