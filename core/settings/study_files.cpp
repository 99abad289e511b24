#include "core/settings/study_files.h"

#include "core/model/model_source.h"

namespace tb {

std::vector<StudyFile> studyFiles(const Conditions& conditions, const fs::path& folder) {
  std::vector<StudyFile> files;
  for (const char* key : {"workload.weights", "workload.inputs_file", "workload.loss"}) {
    std::string_view given = trimmed(conditions[key].text());
    if (given.empty()) continue;
    std::string_view function;
    if (const std::size_t suffix = given.rfind(".py:"); suffix != std::string_view::npos) {
      function = given.substr(suffix + 4);
      given = given.substr(0, suffix + 3);
    }
    files.push_back({key, absolutePath(given, folder), std::string(function)});
  }
  return files;
}

}  // namespace tb
