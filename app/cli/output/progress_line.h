#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "core/measure/schedule/run_record.h"
#include "core/measure/verdict/turns.h"

namespace tb::cli {

/// Progress on standard error: one line that redraws itself on a terminal, and a line for each phase elsewhere.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();

  void show(const Progress& progress);
  /// Prints a permanent line above the progress line.
  void print(const std::string& line);

 private:
  void draw() const;

  const bool redraws_;
  std::mutex mutex_;
  std::condition_variable_any never_;
  Progress progress_;
  Stopwatch sincePhase_;
  Stopwatch sinceProgress_;
  std::jthread ticker_;  // keeps the clock going while a phase is silent
};

}  // namespace tb::cli
