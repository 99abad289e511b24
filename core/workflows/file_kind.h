#pragma once

#include <string>

namespace tb {

enum class FileKind { Model, Document, Result, Trace };

/// What a command-line argument or a dropped file is, by its name and first bytes. Whatever is not a file is taken for
/// a model, since it may be a Hub id. A Document is a study, settings or a framework's job file.
FileKind kindOfFile(const std::string& argument);

}  // namespace tb
