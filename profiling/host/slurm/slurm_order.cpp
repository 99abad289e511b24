#include "profiling/host/slurm/slurm_order.h"

#include <array>

#include "core/document/json.h"
#include "core/results/result_format.h"

namespace tb {
namespace {

constexpr int kVersion = 1;
/// In the order of JobStatus::State.
constexpr std::array<std::string_view, 6> kStates{"unknown", "running", "interrupted", "handed_over", "done", "failed"};

}  // namespace

JobOrder JobOrder::fromText(std::string_view json) {
  const Value value = parseJson(json).value_or(Value());
  if (value["version"].integer() != kVersion) {
    throw Error(Error::Kind::Invalid, "protocol_mismatch", "The job was submitted by another release of tunebench.",
                "Install the same release on both machines.");
  }
  return {value["python"].text(),
          value["sbatch"].texts(),
          value["working_folder"].text(),
          value["wants_gpus"].isTrue(),
          value["study"].text(),
          value["trusted"].isTrue(),
          SearchRequest::fromValue(value["search"]),
          resultFromValue(value["start"])};
}

std::string JobOrder::toText() const {
  return toJson(Value::map({{"version", kVersion},
                            {"python", python},
                            {"sbatch", sbatch},
                            {"working_folder", workingFolder},
                            {"wants_gpus", wantsGpus},
                            {"study", studyText},
                            {"trusted", trusted},
                            {"search", search ? search->toValue() : Value()},
                            {"start", toValue(start)}}));
}

JobStatus JobStatus::fromText(std::string_view json) {
  const Value value = parseJson(json).value_or(Value());
  const auto count = [&](const char* key) { return static_cast<int>(value[key].integer().value_or(0)); };
  const auto* named = std::find(kStates.begin(), kStates.end(), value["state"].text());
  JobStatus status{named == kStates.end() ? State::Unknown : static_cast<State>(named - kStates.begin()),
                   value["job"].text(),
                   count("allocation"),
                   {value["candidate"].text(),
                    value["phase"].text(),
                    count("done"),
                    count("total"),
                    {},
                    {static_cast<double>(count("seconds_left")), value["besides_compiling"].isTrue()}},
                   value["advanced"].isTrue()};
  if (const Value& error = value["error"]; error.isMap())
    status.error.emplace(Error::Kind::Invalid, error["code"].text(), error["message"].text(), error["fix"].text());
  return status;
}

std::string JobStatus::toText() const {
  Value value = Value::map({{"state", kStates.at(static_cast<std::size_t>(state))},
                            {"job", job},
                            {"allocation", allocation},
                            {"advanced", advanced},
                            {"candidate", progress.candidate},
                            {"phase", progress.phase},
                            {"done", progress.done},
                            {"total", progress.total},
                            {"seconds_left", static_cast<std::int64_t>(progress.left.seconds)},
                            {"besides_compiling", progress.left.besidesCompiling}});
  if (error)
    value.set("error", Value::map({{"code", error->code()}, {"message", error->what()}, {"fix", error->remedy()}}));
  return toJson(value);
}

}  // namespace tb
