#include "profiling/host/local/model_files.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/json.h"
#include "core/document/scripts/shell_words.h"
#include "core/settings/sections/study_files.h"

namespace tb {
namespace {

constexpr std::size_t kMaxFiles = 50'000;
constexpr std::size_t kMaxTextBytes = 64 << 20;

/// Whether the name starts with a dot, as ".." does too, or is Python's cache folder.
bool isHidden(const fs::path& name) {
  return name.string().starts_with('.') || name == "__pycache__";
}

/// The top-level modules that a line of Python imports.
Words importsIn(std::string_view line) {
  line = trimmed(line);
  Words names;
  if (line.starts_with("from ")) names = {std::string(line.substr(5))};
  if (line.starts_with("import ")) names = split(line.substr(7), ',');
  for (std::string& name : names) {
    const std::string_view whole = trimmed(name);
    name = std::string(whole.substr(0, whole.find_first_of(" .;#/\\")));
  }
  std::erase(names, "");
  return names;
}

Words stringsIn(std::string_view line) {
  Words strings;
  for (std::size_t open = 0;
       (open = line.find_first_of("\"'#", open)) != std::string_view::npos && line[open] != '#';) {
    const std::size_t close = line.find(line[open], open + 1);
    if (close == std::string_view::npos) break;
    strings.emplace_back(line.substr(open + 1, close - open - 1));
    open = close + 1;
  }
  return strings;
}

class Gatherer {
 public:
  Files files;

  /// Adds a script, a checkpoint folder, a shard index or any other file, with the files that it refers to.
  void add(const fs::path& path) {
    if (isFolder(path)) return addCheckpoint(path);
    if (path.extension() == ".py") return addSource(path, path.parent_path());
    if (!addFile(path) || !path.string().ends_with(".index.json")) return;
    const Value index = parseJson(readFile(path, kMaxTextBytes)).value_or(Value());
    for (const auto& shard : index["weight_map"].entries()) addNamed(path.parent_path(), shard.second.text());
  }

  /// Adds the files that a command names, the module after -m, and the files that a shell script names in turn.
  void addCommand(const Command& command) {
    for (std::size_t index = 1; index < command.words.size(); ++index) {
      if (command.words[index - 1] == "-m") addModule(command.folder, split(command.words[index], '.').front());
    }
    for (const fs::path& file : command.namedFiles()) {
      const bool isNew = !files.contains(file);
      add(file);
      if (file.extension() != ".sh" || !isNew) continue;
      Command inner{{"sh"}, command.folder};
      for (ShellWord& word : splitShellWords(readFile(file, kMaxTextBytes))) {
        if (!word.text.starts_with('/')) inner.words.push_back(std::move(word.text));
      }
      addCommand(inner);
    }
  }

 private:
  bool addFile(const fs::path& file) { return isFile(file) && files.insert(file).second; }

  /// Adds the file `name` in `folder`, unless it is hidden or lies outside that folder.
  void addNamed(const fs::path& folder, const std::string& name) {
    const fs::path relative = fs::path(name).lexically_normal();
    if (relative.is_relative() && std::none_of(relative.begin(), relative.end(), isHidden)) addFile(folder / relative);
  }

  /// Adds a Python file, the modules that it imports from `root`, and the files that its string literals name.
  void addSource(const fs::path& file, const fs::path& root) {
    if (!isFile(file) || !scanned_.insert(file).second) return;
    addFile(file);
    for (const std::string& line : split(readFile(file, kMaxTextBytes), '\n')) {
      for (const std::string& name : importsIn(line)) addModule(root, name);
      for (const std::string& name : stringsIn(line)) addNamed(file.parent_path(), name);
    }
  }

  void addModule(const fs::path& root, const std::string& name) {
    addSource(root / (name + ".py"), root);
    if (!isFolder(root / name) || !scanned_.insert(root / name).second) return;
    for (const fs::path& file : filesBelow(root / name)) {
      if (file.extension() == ".py") addSource(file, root);
    }
  }

  /// Adds a checkpoint folder's top-level files, skipping other weight formats if it has safetensors.
  void addCheckpoint(const fs::path& folder) {
    const Words otherFormats{".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".ot", ".onnx", ".gguf", ".tflite"};
    Files own;
    for (const auto& entry : fs::directory_iterator(folder)) own.insert(entry.path());
    const bool safetensors =
        std::ranges::any_of(own, [](const auto& one) { return one.extension() == ".safetensors"; });
    for (const fs::path& file : own) {
      if (!isHidden(file.filename()) && !(safetensors && contains(otherFormats, file.extension().string())))
        addFile(file);
    }
  }

  Files scanned_;
};

}  // namespace

Files filesBelow(const fs::path& folder) {
  Files files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
       entry != end; entry.increment(error)) {
    if (isHidden(entry->path().filename())) {
      entry.disable_recursion_pending();
    } else if (isFile(entry->path())) {
      files.insert(entry->path());
    }
  }
  return files;
}

Files filesOf(const Study& study, const Words& alsoSend) {
  Gatherer gatherer;
  if (study.model && study.model->isLocal())
    study.model->isCommand() ? gatherer.addCommand(study.model->command()) : gatherer.add(study.model->location);
  for (const StudyFile& file : studyFiles(study.conditions)) gatherer.add(file.path);
  for (const std::string& path : alsoSend) {
    if (!isFile(path) && !isFolder(path)) {
      throw Error(Error::Kind::Unreadable, "unreadable_file", fmt::format("{} does not exist.", path),
                  "Check what is to be sent.");
    }
    gatherer.files.merge(isFile(path) ? Files{path} : filesBelow(path));
  }
  if (gatherer.files.size() <= kMaxFiles) return gatherer.files;
  throw Error(Error::Kind::Invalid, "too_many_files",
              fmt::format("The study needs {} files, and at most 50,000 are sent.", gatherer.files.size()),
              "Copy its data to that machine yourself, and have the model read it there.");
}

Study relocated(Study study, const std::string& prefix) {
  if (study.model && study.model->isCommand()) {
    const std::vector<fs::path> sent = study.model->command().namedFiles();
    for (std::string& word : study.model->words) {
      const std::size_t start = word.find('=') + 1;
      if (std::ranges::count(sent, fs::path(word.substr(start)).lexically_normal()) > 0) word.insert(start, prefix);
    }
  }
  if (study.model && study.model->isLocal()) study.model->location.insert(0, prefix);
  for (const StudyFile& file : studyFiles(study.conditions)) study.conditions.setAt(file.key, prefix + file.text());
  return study;
}

}  // namespace tb
