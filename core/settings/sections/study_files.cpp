#include "core/settings/sections/study_files.h"

#include "core/model/model_source.h"

namespace tb {

std::vector<StudyFile> studyFiles(const Conditions& conditions, const fs::path& folder) {
  std::vector<StudyFile> files;
  for (const std::string& key : Words{keys::workload::weights, keys::workload::inputs_file, keys::workload::loss}) {
    std::string_view given = trimmed(conditions.valueAt(key).text());
    if (given.empty()) continue;
    std::string_view function;
    if (const std::size_t suffix = given.rfind(".py:"); suffix != std::string_view::npos) {
      function = given.substr(suffix + 4);
      given = given.substr(0, suffix + 3);
    }
    // Only the folder's links are followed: a file's name tells its format, and in the Hub's cache it links to a blob.
    const fs::path written = given;
    const fs::path parent = absolutePath(fs::path(written).replace_filename(".").string(), folder);
    files.push_back({key, (parent / written.filename()).lexically_normal(), std::string(function)});
  }
  return files;
}

}  // namespace tb
