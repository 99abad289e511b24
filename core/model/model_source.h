#pragma once

#include <string>
#include <string_view>

#include "core/base/files.h"
#include "core/document/value.h"
#include "core/model/command.h"

namespace tb {

/// Resolves a user's path against the folder `base`, expanding "~/" and symbolic links. It need not exist.
fs::path absolutePath(std::string_view given, const fs::path& base);

/// Where a model comes from, and so how a runner loads it.
struct ModelSource {
  enum class Kind {
    PythonFile,
    Folder,
    HubId,
    Exported,
    PythonModule,  // one that the runner's interpreter can import
    Library,       // "timm:resnet18", "torchvision:resnet18"
    Weights,       // safetensors without a model, which can be inspected but not run
    Command,       // a script that is run as it is
  };

  Kind kind = Kind::HubId;
  std::string location;  // an absolute path, or the name; for a command, its folder
  std::string function;  // the function that builds the model, in a Python file or module
  Words words = {};      // of a command

  /// Parses a model name in any of the forms in docs/models.md. Paths are relative to `base`. Throws Error.
  static ModelSource resolve(std::string_view given, const fs::path& base);
  static ModelSource of(const Command& command);

  bool isCommand() const { return kind == Kind::Command; }
  Command command() const { return {words, location}; }
  /// Whether merely loading the model executes code from it.
  bool isCode() const {
    return kind == Kind::PythonFile || kind == Kind::PythonModule || kind == Kind::Exported || isCommand();
  }
  /// Whether `location` is a path on this machine.
  bool isLocal() const { return kind != Kind::HubId && kind != Kind::PythonModule && kind != Kind::Library; }
  /// The last component of `location`, for display: "distilgpt2", "model.py".
  std::string shortName() const;
  /// A name that resolve() turns back into this source from any folder.
  std::string absoluteName() const;
  /// This source as results and their history record it: a command loses its credentials.
  ModelSource stored() const { return isCommand() ? of(command().masked()) : *this; }
  /// Like absoluteName(), but relative to `base` if the model is inside it.
  std::string nameFrom(const fs::path& base) const;
  /// The keys that name it in a study that is stored in `base`: `model`, or `command` and perhaps `directory`.
  Value::Map studyEntries(const fs::path& base) const;

  bool operator==(const ModelSource&) const = default;
};

}  // namespace tb
