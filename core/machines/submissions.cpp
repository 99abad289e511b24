#include "core/machines/submissions.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/sha256.h"
#include "core/document/json.h"
#include "core/document/scripts/shell_words.h"

namespace tb {
namespace {

constexpr int kVersion = 1;
constexpr std::size_t kMaxBytes = 1 << 20;

fs::path indexFolder() {
  return dataFolder() / "submitted";
}

fs::path fileFor(const fs::path& folder) {
  std::error_code ignored;
  return indexFolder() / (sha256(fs::weakly_canonical(ResultFolder(folder).path(), ignored).string()) + ".json");
}

std::optional<Submission> load(const fs::path& file) {
  if (!isFile(file) || file.extension() != ".json") return std::nullopt;
  const Value value = parseJson(readHead(file, kMaxBytes)).value_or(Value());
  if (value["version"].integer() != kVersion) return std::nullopt;
  return Submission{value["folder"].text(),
                    Placement::fromValue(value["placement"]),
                    value["name"].text(),
                    value["job"].text(),
                    value["sent_to"].text(),
                    value["model_digest"].text(),
                    SearchRequest::fromValue(value["search"]),
                    value["trusted"].isTrue(),
                    value["awaited"].isTrue()};
}

}  // namespace

void storeSubmission(const Submission& submission) {
  makeFolder(indexFolder());
  writeFile(fileFor(submission.folder),
            toJson(Value::map({{"version", kVersion},
                               {"folder", submission.folder.string()},
                               {"placement", submission.placement.toValue()},
                               {"name", submission.name},
                               {"job", submission.job},
                               {"sent_to", submission.sentTo},
                               {"model_digest", submission.modelDigest},
                               {"search", submission.search ? submission.search->toValue() : Value()},
                               {"trusted", submission.trusted},
                               {"awaited", submission.awaited}})));
}

void forgetSubmission(const fs::path& folder) {
  std::error_code ignored;
  fs::remove(fileFor(folder), ignored);
}

std::optional<Submission> submissionFor(const fs::path& folder) {
  return load(fileFor(folder));
}

std::vector<Submission> awaitedSubmissions() {
  std::vector<Submission> all;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(indexFolder(), missing)) {
    if (auto one = load(entry.path()); one && one->awaited) all.push_back(std::move(*one));
  }
  std::ranges::sort(all, {}, &Submission::folder);
  return all;
}

void requireNotAwaited(const fs::path& folder) {
  const auto submission = submissionFor(folder);
  if (!submission || !submission->awaited) return;
  throw Error(Error::Kind::Usage, "folder_in_use",
              fmt::format("{} is waiting for the result of Slurm job {}.", folder.string(), submission->job),
              fmt::format("Pick it up with `tunebench resume {0}`, or end it with `tunebench cancel {0}`.",
                          quoteForShell(folder.string())));
}

}  // namespace tb
