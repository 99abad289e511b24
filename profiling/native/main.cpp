// The native runner. runtimes/native_process.py starts it with key=value arguments, and sends calls as fields
// that each end in a zero byte. Each call is answered by a reply or a failure of the runner protocol.

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>

#include <dlfcn.h>
#include <unistd.h>

#include "profiling/collector/offline/json_text.h"
#include "profiling/native/failure.h"
#include "profiling/native/session.h"
#include "profiling/native/torch_version.h"
#include "profiling/native/tracer.h"

namespace tb::native {
namespace {

using Options = std::map<std::string, std::string>;

std::string jsonString(std::string_view text) {
  std::string json;
  collector::appendQuoted(json, text);
  return json;
}

std::string listOf(const std::vector<double>& numbers) {
  std::string json = "[";
  for (const double number : numbers) {
    char digits[32];
    json.append(json.size() > 1 ? "," : "")
        .append(digits, std::to_chars(std::begin(digits), std::end(digits), number).ptr);
  }
  return json + "]";
}

std::string nextField() {
  std::string field;
  if (!std::getline(std::cin, field, '\0')) std::exit(0);
  return field;
}

Job jobOf(Options& options) {
  Job job{options["model"],
          options["runtime"] == "aoti",
          options["samples"],
          options["device"],
          std::stoi(options["threads"]),
          {},
          {},
          options.contains("check_inputs")};
  if (options.contains("tf32")) job.tf32 = options["tf32"] == "1";
  if (options.contains("graph_warm_ups")) job.graphWarmUps = std::stoi(options["graph_warm_ups"]);
  return job;
}

class Calls {
 public:
  explicit Calls(Options options) : options_(std::move(options)) {}

  /// Reads the call's own fields, and gives its result as JSON.
  std::string answer(const std::string& call) {
    if (version_.empty()) version_ = requireMatchingTorch();
    if (call == "version") return jsonString(version_);
    if (call == "check_graph_module") {
      requireGraphModule();
      return "true";
    }
    if (call == "prepare") return prepare();
    if (!session_) throw Failure("exception", "there is no call " + call + " before prepare");
    if (call == "time") return listOf(session_->time(std::stoi(nextField())));
    if (call == "time_singly") return listOf(session_->timeSingly(std::stoi(nextField())));
    if (call == "replays") return std::to_string(session_->replays());
    if (call == "trace") return trace(std::stoi(nextField()));
    if (call != "save_outputs") throw Failure("exception", "there is no call " + call);
    const std::string samples = nextField();
    session_->saveOutputs(samples, nextField());
    return "null";
  }

 private:
  std::string prepare() {
    // They register operators. One that cannot load leaves its operators unknown.
    for (const auto& [key, file] : options_) {
      if (key.starts_with("library") && ::dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr)
        std::cerr << ::dlerror() << '\n';
    }
    const Job job = jobOf(options_);
    if (options_.contains("collector")) tracer_.emplace(options_["collector"], options_["spool"], job.device != "cpu");
    session_ = Session::open(job);
    const auto peak = session_->peakBytes();
    return R"({"peak_memory_bytes":)" + (peak ? std::to_string(*peak) : "null") + "}";
  }

  std::string trace(int passes) {
    if (!tracer_) throw Failure("collector_unavailable", "It was not loaded.");
    tracer_->begin();
    const std::vector<double> passesMs = session_->timeWithRanges(passes);
    tracer_->stop();
    return listOf(passesMs);
  }

  Options options_;
  std::string version_;
  std::optional<Tracer> tracer_;
  std::unique_ptr<Session> session_;
};

std::string failure(const char* kind, const char* message) {
  return R"({"event":"failure","kind":)" + jsonString(kind) + R"(,"message":)" + jsonString(message) + "}\n";
}

[[noreturn]] void serve(Options options) {
  // Models print, so the protocol moves to a private descriptor.
  std::FILE* replies = ::fdopen(::dup(STDOUT_FILENO), "w");
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  Calls calls(std::move(options));
  while (true) {
    std::string line;
    try {
      line = R"({"event":"reply","result":)" + calls.answer(nextField()) + "}\n";
    } catch (const Failure& known) {
      line = failure(known.kind, known.what());
    } catch (const std::exception& error) {
      line = failure("exception", error.what());
    }
    std::fputs(line.c_str(), replies);
    std::fflush(replies);
  }
}

}  // namespace
}  // namespace tb::native

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): only for lack of memory
  tb::native::Options options;
  for (const std::string& word : std::vector<std::string>(words + 1, words + count)) {
    options[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  tb::native::serve(std::move(options));
}
