#include "core/model/model_source.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace tb {
namespace {

constexpr std::string_view kDefaultFunction = "build";
constexpr const char* kForms =
    "Give a Hugging Face id, a folder with a config.json, a file.py that defines build(), a .pt or a .pt2.";

bool looksLikeHubId(std::string_view text) {
  const auto allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("-_./", {&c, 1});
  };
  const Words parts = split(text, '/');
  const auto validPart = [](const std::string& part) {
    return !part.empty() && part.front() != '.' && part.front() != '-';
  };
  return parts.size() <= 2 && std::all_of(parts.begin(), parts.end(), validPart) &&
         std::all_of(text.begin(), text.end(), allowed);
}

}  // namespace

fs::path absolutePath(std::string_view given, const fs::path& base) {
  const fs::path path =
      given.starts_with("~/") ? fs::path(environmentVariable("HOME")) / given.substr(2) : base / given;
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

ModelSource ModelSource::resolve(std::string_view given, const fs::path& base) {
  given = trimmed(given);
  if (given.empty()) throw Error(Error::Kind::Invalid, "no_model", "No model is named.", kForms);
  std::string_view function = kDefaultFunction;
  if (const std::size_t colon = given.rfind(".py:"); colon != std::string_view::npos) {
    function = given.substr(colon + 4);
    given = given.substr(0, colon + 3);
  }
  const fs::path path = absolutePath(given, base);
  if (isFolder(path)) {
    if (isFile(path / "config.json")) return {Kind::Folder, path.string(), ""};
    throw Error(Error::Kind::Invalid, "model_not_found", fmt::format("{} has no config.json.", path.string()), kForms);
  }
  const std::string extension = fs::path(given).extension().string();
  if (isFile(path)) {
    if (extension == ".py") return {Kind::PythonFile, path.string(), std::string(function)};
    if (extension == ".pt" || extension == ".pt2") return {Kind::Exported, path.string(), ""};
    if (path.filename() == "config.json") return {Kind::Folder, path.parent_path().string(), ""};
    throw Error(Error::Kind::Invalid, "unsupported_model",
                fmt::format("This version cannot load a model from {}.", path.filename().string()), kForms);
  }
  const Words fileExtensions{".py", ".pt", ".pt2", ".pth", ".yaml", ".yml", ".json", ".gz", ".safetensors"};
  if (looksLikeHubId(given) && !contains(fileExtensions, extension)) return {Kind::HubId, std::string(given), ""};
  throw Error(Error::Kind::Unreadable, "model_not_found", fmt::format("{} does not exist.", path.string()),
              "Check the path.");
}

std::string ModelSource::shortName() const {
  return fs::path(location).filename().string();
}

std::string ModelSource::absoluteName() const {
  return kind == Kind::PythonFile && function != kDefaultFunction ? location + ":" + function : location;
}

std::string ModelSource::nameFrom(const fs::path& base) const {
  const std::string prefix = absolutePath(".", base).string();
  const std::string folder = prefix.ends_with('/') ? prefix : prefix + "/";
  const std::string name = absoluteName();
  return kind != Kind::HubId && name.starts_with(folder) ? name.substr(folder.size()) : name;
}

}  // namespace tb
