#include "core/model/model_source.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/safetensors.h"

namespace tb {
namespace {

constexpr std::string_view kDefaultFunction = "build";
constexpr const char* kForms =
    "Give a Hugging Face id, a folder with a config.json, timm:NAME, torchvision:NAME, a file.py that defines build(), "
    "module:function, a .pt or a .pt2.";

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

bool isIdentifier(const std::string& word) {
  const auto allowed = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) == 0 &&
         std::ranges::all_of(word, allowed);
}

/// Resolves "timm:resnet18" or "package.module:function". A module found in `base` becomes a PythonFile.
std::optional<ModelSource> resolvePair(std::string_view given, const fs::path& base) {
  using enum ModelSource::Kind;
  const Words parts = split(given, ':');
  if (parts.size() != 2) return std::nullopt;
  if ((parts[0] == "timm" || parts[0] == "torchvision") && looksLikeHubId(parts[1]) && !contains(parts[1], "/"))
    return ModelSource{Library, std::string(given), ""};
  if (!isIdentifier(parts[1]) || !std::ranges::all_of(split(parts[0], '.'), isIdentifier)) return std::nullopt;
  for (const char* ending : {"/__init__.py", ".py"}) {
    const fs::path file = absolutePath(replaced(parts[0], '.', '/') + ending, base);
    if (isFile(file)) return ModelSource{PythonFile, file.string(), parts[1]};
  }
  return ModelSource{PythonModule, parts[0], parts[1]};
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
  if (startsWithCd(given)) return of(Command::parse(given, base));
  std::string_view function = kDefaultFunction;
  if (const std::size_t colon = given.rfind(".py:"); colon != std::string_view::npos) {
    function = given.substr(colon + 4);
    given = given.substr(0, colon + 3);
  }
  const fs::path path = absolutePath(given, base);
  if (isFolder(path)) {
    if (isFile(path / "config.json") || isFile(path / "adapter_config.json")) return {Kind::Folder, path.string(), ""};
    if (const fs::path weights = safetensorsIn(path); !weights.empty()) return {Kind::Weights, weights.string(), ""};
    throw Error(Error::Kind::Invalid, "model_not_found", fmt::format("{} has no config.json.", path.string()), kForms);
  }
  const std::string extension = fs::path(given).extension().string();
  if (isFile(path)) {
    if (extension == ".py") return {Kind::PythonFile, path.string(), std::string(function)};
    if (extension == ".pt" || extension == ".pt2") return {Kind::Exported, path.string(), ""};
    // Resolve only the folder's links: in the Hub's cache, each file links to a blob named by its hash.
    const fs::path name = fs::path(given).filename();
    const fs::path folder = absolutePath(fs::path(given).replace_filename(".").string(), base);
    if (name == "config.json" || name == "adapter_config.json")
      return {Kind::Folder, (folder / name).parent_path().string(), ""};
    if (isSafetensors(name)) return {Kind::Weights, (folder / name).string(), ""};
    const bool isStateDict = contains(Words{".pth", ".bin", ".ckpt"}, extension);
    throw Error(
        Error::Kind::Invalid, "unsupported_model",
        fmt::format("This version cannot load a model from {}.", path.filename().string()),
        isStateDict ? "Name the model that these weights belong to, and give them as workload.weights." : kForms);
  }
  if (const auto source = resolvePair(given, base)) return *source;
  const Words fileExtensions{".py", ".pt", ".pt2", ".pth", ".yaml", ".yml", ".json", ".gz", ".safetensors"};
  if (looksLikeHubId(given) && !contains(fileExtensions, extension)) return {Kind::HubId, std::string(given), ""};
  throw Error(Error::Kind::Unreadable, "model_not_found", fmt::format("{} does not exist.", path.string()),
              "Check the path.");
}

ModelSource ModelSource::of(const Command& command) {
  const fs::path folder = command.folder.has_filename() ? command.folder : command.folder.parent_path();
  return {Kind::Command, folder.string(), "", command.words};
}

std::string ModelSource::shortName() const {
  return isCommand() ? command().shortName() : fs::path(location).filename().string();
}

std::string ModelSource::absoluteName() const {
  if (isCommand()) return command().textWithFolder();
  const bool namesFunction = kind == Kind::PythonModule || (kind == Kind::PythonFile && function != kDefaultFunction);
  return namesFunction ? location + ":" + function : location;
}

std::string ModelSource::nameFrom(const fs::path& base) const {
  const std::string prefix = absolutePath(".", base).string();
  const std::string folder = prefix.ends_with('/') ? prefix : prefix + "/";
  const std::string name = absoluteName();
  return isLocal() && name.starts_with(folder) ? name.substr(folder.size()) : name;
}

Value::Map ModelSource::studyEntries(const fs::path& base) const {
  if (!isCommand()) return {{"model", base.empty() ? absoluteName() : nameFrom(base)}};
  Value::Map entries{{"command", words}};
  if (base.empty() || of({words, absolutePath(".", base)}) != *this) entries.emplace_back("directory", location);
  return entries;
}

}  // namespace tb
