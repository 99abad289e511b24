#pragma once

#include <string>
#include <string_view>

#include "core/base/files.h"

namespace tb {

struct ModelSource {
  enum class Kind { PythonFile, Folder, HubId, Exported };

  Kind kind = Kind::HubId;
  std::string location;  // an absolute path, or the id
  std::string function;  // of a Python file

  /// Reads a Hub id, a folder, `file.py[:function]`, a .pt or a .pt2. Paths are relative to `base`. Throws Error.
  static ModelSource resolve(std::string_view given, const fs::path& base);

  /// Whether merely loading it runs the file.
  bool isCode() const { return kind == Kind::PythonFile || kind == Kind::Exported; }
  /// "distilgpt2", "model.py".
  std::string shortName() const;
  /// What resolve() turns into this source again, from any folder.
  std::string absoluteName() const;
  /// The same from `base`, with a relative path if the model is inside it.
  std::string nameFrom(const fs::path& base) const;

  bool operator==(const ModelSource&) const = default;
};

}  // namespace tb
