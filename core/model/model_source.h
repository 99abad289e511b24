#pragma once

#include <string>
#include <string_view>

#include "core/base/files.h"

namespace tb {

/// A path as a user writes it, which may start with "~/", from the folder `base`. It need not exist.
fs::path absolutePath(std::string_view given, const fs::path& base);

struct ModelSource {
  enum class Kind {
    PythonFile,
    Folder,
    HubId,
    Exported,
    PythonModule,  // one that the runner's interpreter can import
    Library,       // "timm:resnet18", "torchvision:resnet18"
    Weights,       // safetensors with no model around them, which can be inspected but not run
  };

  Kind kind = Kind::HubId;
  std::string location;  // an absolute path, or the name
  std::string function;  // of a Python file or module

  /// Reads any of the forms in docs/models.md. Paths are relative to `base`. Throws Error.
  static ModelSource resolve(std::string_view given, const fs::path& base);

  /// Whether merely loading it runs the file.
  bool isCode() const { return kind == Kind::PythonFile || kind == Kind::PythonModule || kind == Kind::Exported; }
  /// Whether `location` is a path on this machine.
  bool isLocal() const { return kind != Kind::HubId && kind != Kind::PythonModule && kind != Kind::Library; }
  /// "distilgpt2", "model.py".
  std::string shortName() const;
  /// What resolve() turns into this source again, from any folder.
  std::string absoluteName() const;
  /// The same from `base`, with a relative path if the model is inside it.
  std::string nameFrom(const fs::path& base) const;

  bool operator==(const ModelSource&) const = default;
};

}  // namespace tb
