// Saves every page in both themes, from a real run of the example.
// usage: screenshots FOLDER [RESULT [TRACE...]]
// A result stands in for the run, and "-" leaves the study out. Each trace adds pages; the last two are compared.

#include <QApplication>
#include <QPushButton>
#include <QSettings>
#include <QTemporaryDir>
#include <QTest>
#include <iostream>

#include "core/settings/study/study_edits.h"
#include "profiling/host/local/local_machine.h"
#include "ui/base/strings.h"
#include "ui/shell/main_window.h"
#include "ui/theme/theme.h"
#include "ui/timeline/timeline_view.h"

namespace tb::ui {
namespace {

class Photographer {
 public:
  explicit Photographer(fs::path folder) : folder_(std::move(folder)) {
    makeFolder(folder_);
    const QStringList size = qEnvironmentVariable("SIZE", "1440x900").split('x');
    window_.resize(size.front().toInt(), size.back().toInt());
    window_.show();
  }

  void photographStudy(const std::string& result) {
    workspace_.probe();
    waitUntil([&] { return !workspace_.checks().empty(); });
    save("start");
    if (result.empty()) {
      workspace_.openExample();
    } else {
      workspace_.open(result);
      workspace_.model.load(workspace_.study());
    }
    waitUntil([&] { return !workspace_.model.isLoading(); });
    save("model", Page::Model);
    if (result.empty()) {
      workspace_.startRun();
      waitUntil([&] { return workspace_.run.progress().phase == "compiling" || !workspace_.run.isRunning(); });
      save("running");
      waitUntil([&] { return !workspace_.run.isRunning(); });
    }
    if (const RunResult* measured = workspace_.run.result()) workspace_.select(measured->winner.value_or(""));
    save("compare", Page::Compare);
    save("timeline", Page::Timeline);
    save("kernels", Page::Kernels);
    save("diagnostics", Page::Diagnostics);
    save("sharding", Page::Sharding);
    save("export", Page::Export);
    for (const auto& edit : Value::Map{{"compile.mode", "max-autotune-no-cudagraphs"},
                                       {"compile.options", Value::map({{"shape_padding", false}})}}) {
      const std::string name = workspace_.selected()->name;
      workspace_.edit([&](const Study& study) {
        return editSetting(study, name, *findField(settingsFields(), edit.first), edit.second);
      });
    }
    save("settings", Page::Settings);
  }

  /// With its longest GPU activity selected, if it has any.
  void photographTrace(const std::string& file) {
    const std::string name = split(fs::path(file).filename().string(), '.').front();
    workspace_.open(file);
    save(name + "-timeline", Page::Timeline);
    save(name + "-kernels", Page::Kernels);
    for (const char* title : {"Findings", "Roofline", "Memory", "Modules", "Tree", "Operators", "Flame graph"}) {
      for (QPushButton* button : window_.findChildren<QPushButton*>()) {
        if (button->text() != title || !button->isVisible()) continue;
        button->click();
        save(name + "-" + replaced(lowered(title), ' ', '-'));
        break;  // the click may have deleted other buttons
      }
    }
    const Trace& trace = *workspace_.traces.shown().at(0).trace;
    if (trace.devices.empty()) return photographFusedKernel(name, trace);
    const auto weight = [&](SliceIndex slice) { return trace.parent[slice] != kNoSlice ? trace.duration(slice) : -1; };
    const SliceIndex longest = std::ranges::max(trace.devices.front().activities, {}, weight);
    workspace_.traces.select(SliceRef{0, longest});
    window_.showPage(Page::Timeline);
    const SliceIndex launch = trace.parent[longest] != kNoSlice ? trace.parent[longest] : longest;
    const Nanoseconds margin = (trace.end(longest) - trace.start[launch]) / 2;
    window_.findChild<TimelineView*>()->fit({trace.start[launch] - margin, trace.end(longest) + margin});
    save(name + "-selection");
    workspace_.traces.selectRange(TimeRange{trace.start[launch], trace.end(longest)});
    save(name + "-range");
  }

  /// Above the trace that is open.
  void photographBaseline(const std::string& file) {
    workspace_.traces.compareWith(file);
    save("diff-timeline", Page::Timeline);
    save("diff-kernels", Page::Kernels);
  }

 private:
  void photographFusedKernel(const std::string& name, const Trace& trace) {
    for (SliceIndex slice = 0; slice < trace.size(); ++slice) {
      if (!trace.name(slice).starts_with("cpp_fused")) continue;
      workspace_.traces.select(SliceRef{0, slice});
      return save(name + "-selection", Page::Timeline);
    }
  }

  static void waitUntil(const std::function<bool()>& done) {
    while (!done()) QTest::qWait(50);
  }

  void save(const std::string& name, std::optional<Page> page = {}) {
    if (page) window_.showPage(*page);
    waitUntil([&] { return !workspace_.traces.isLoading(); });
    for (const auto& [suffix, mode] :
         {std::pair("-dark.png", Theme::Mode::Dark), std::pair("-light.png", Theme::Mode::Light)}) {
      Theme::instance().setMode(mode);
      QTest::qWait(200);
      const fs::path file = folder_ / (name + suffix);
      std::cout << (window_.grab().save(qs(file.string())) ? "" : "could not write ") << file.string() << '\n';
    }
  }

  fs::path folder_;
  LocalMachine machine_;
  Workspace workspace_{machine_};
  MainWindow window_{workspace_};
};

}  // namespace
}  // namespace tb::ui

int main(int count, char** words) {
  const QTemporaryDir scratch;  // so that the user's own settings and results are left alone
  qputenv("XDG_CONFIG_HOME", scratch.path().toUtf8());
  qputenv("XDG_DATA_HOME", scratch.path().toUtf8());
  const QApplication application(count, words);
  QApplication::setOrganizationName("tunebench");
  tb::ui::Theme::instance().setMode(tb::ui::Theme::Mode::Light);
  tb::ui::Photographer photographer(count > 1 ? words[1] : "screenshots");
  if (const std::string result = count > 2 ? words[2] : ""; result != "-") photographer.photographStudy(result);
  for (int index = 3; index < count; ++index) photographer.photographTrace(words[index]);
  if (count > 4) photographer.photographBaseline(words[count - 2]);
}
