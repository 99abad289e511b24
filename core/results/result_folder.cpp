#include "core/results/result_folder.h"

#include <array>
#include <ctime>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/json.h"
#include "core/results/result_format.h"
#include "core/settings/study/study.h"

namespace tb {
namespace {

constexpr std::size_t kMaxResultBytes = std::size_t{256} << 20;
constexpr std::array kMembers{"result.json", "study.yaml", "searched-job.txt", "logs", "traces"};

std::string slug(std::string_view name) {
  std::string result(name.substr(0, 48));
  for (char& c : result) {
    if (!(c >= '0' && c <= '9') && !(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') && c != '_') c = '-';
  }
  return result;
}

bool exists(const fs::path& path) {
  return isFile(path) || isFolder(path);
}

void setEarlierResultAside(const fs::path& folder) {
  int number = 1;
  while (tb::exists(folder / "earlier" / std::to_string(number))) ++number;
  const fs::path destination = folder / "earlier" / std::to_string(number);
  makeFolder(destination);
  for (const char* member : kMembers) {
    if (tb::exists(folder / member)) fs::rename(folder / member, destination / member);
  }
}

}  // namespace

ResultFolder::ResultFolder(const fs::path& path) : path_(fs::absolute(path).lexically_normal()) {
  if (isFile(path_)) file_ = path_.filename();
  if (isFile(path_) || !path_.has_filename()) path_ = path_.parent_path();
}

ResultFolder ResultFolder::create(const fs::path& path) {
  if (isFile(path / "result.json") && contains(readHead(path / "result.json", 256), kResultFormat)) {
    setEarlierResultAside(path);
  }
  for (const char* member : kMembers) {
    if (!tb::exists(path / member)) continue;
    throw Error(Error::Kind::Usage, "folder_in_use",
                fmt::format("{} already has a {} that is not part of a result.", path.string(), member),
                "Choose a new or empty folder.");
  }
  makeFolder(path / "logs");
  makeFolder(path / "traces");
  return ResultFolder(path);
}

fs::path ResultFolder::freshPath(const fs::path& parent, std::string_view studyName) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
  const std::string name = slug(studyName) + "-" + stamp.data();
  fs::path path = parent / name;
  for (int number = 2; tb::exists(path); ++number) path = parent / fmt::format("{}-{}", name, number);
  return path;
}

fs::path ResultFolder::searchPath(const fs::path& parent, std::string_view studyName) {
  return parent / (slug(studyName) + "-tune");
}

std::string ResultFolder::logName(std::size_t index, std::string_view candidate) {
  return fmt::format("logs/{}-{}.log", candidateLetter(index), slug(candidate));
}

std::string ResultFolder::traceName(std::size_t index, std::string_view candidate) {
  return fmt::format("traces/{}-{}.json.gz", candidateLetter(index), slug(candidate));
}

std::optional<fs::path> ResultFolder::member(const std::string& relative) const {
  std::error_code error;
  fs::path real = fs::canonical(path_ / relative, error);
  if (error || !tb::exists(real) || !real.string().starts_with((fs::canonical(path_, error) / "").string()))
    return std::nullopt;
  return real;
}

void ResultFolder::save(const RunResult& result) const {
  writeFile(path_ / file_, toJson(toValue(result)));
}

RunResult ResultFolder::load() const {
  return resultFromValue(parseJson(readFile(path_ / file_, kMaxResultBytes)).value_or(Value()));
}

}  // namespace tb
