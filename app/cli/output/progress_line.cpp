#include "app/cli/output/progress_line.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "app/cli/output/terminal.h"
#include "core/base/units.h"
#include "core/measure/schedule/time_left.h"

namespace tb::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
constexpr int kBarWidth = 24;

std::size_t terminalWidth() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

std::string describe(const Progress& progress) {
  return progress.candidate.empty() ? progress.phase : elided(progress.candidate, 32) + ": " + progress.phase;
}

std::string detailOf(const Progress& progress, double age) {
  std::string text;
  for (const std::string& part : {describeTimeLeft(progress.left, age), progress.detail})
    text += part.empty() ? "" : " · " + part;
  return text;
}

}  // namespace

ProgressLine::ProgressLine() : redraws_(isTerminal(stderr)) {
  if (!redraws_) return;
  ticker_ = std::jthread([this](const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!never_.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) draw();
  });
}

ProgressLine::~ProgressLine() {
  ticker_ = {};
  if (redraws_) printRaw(kEraseLine, stderr);
}

void ProgressLine::show(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  const bool newPhase = describe(progress) != describe(progress_);
  const bool movedInQueue = progress.phase == kQueued && progress.detail != progress_.detail;
  progress_ = progress;
  sinceProgress_ = {};
  if (newPhase) sincePhase_ = {};
  if (redraws_ && progress.phase != kConnecting) {
    draw();
  } else if (newPhase || movedInQueue) {
    if (redraws_) printRaw(kEraseLine, stderr);
    printLine(describe(progress) + detailOf(progress, 0), Emphasis::Plain, stderr);
  }
}

void ProgressLine::print(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  if (redraws_) printRaw(kEraseLine, stderr);
  printLine(line, Emphasis::Plain, stderr);
  if (redraws_) draw();
}

void ProgressLine::draw() const {
  if (progress_.phase.empty() || progress_.phase == kConnecting) return;  // redrawing would erase ssh's question
  std::string line = describe(progress_) + " ";
  if (progress_.total > 0) {
    for (int cell = 0; cell < kBarWidth; ++cell)
      line += cell * progress_.total < progress_.done * kBarWidth ? "━" : "─";
    line += fmt::format(" {}/{} ", progress_.done, progress_.total);
  }
  line += formatClock(sincePhase_.seconds());
  line = elided(line + detailOf(progress_, sinceProgress_.seconds()),
                terminalWidth() - 1);  // a line that wraps cannot be erased
  printRaw(kEraseLine + styled(line, Emphasis::Muted, stderr), stderr);
}

}  // namespace tb::cli
