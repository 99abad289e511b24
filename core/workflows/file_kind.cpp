#include "core/workflows/file_kind.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/model/command.h"
#include "core/model/safetensors.h"
#include "core/results/result_format.h"
#include "core/targets/python/python_target.h"
#include "core/trace/import/pickle_reader.h"
#include "core/trace/import/read_trace.h"

namespace tb {

FileKind kindOfFile(const std::string& argument) {
  if (startsWithCd(argument)) return FileKind::Model;
  const fs::path path = argument;
  if (isFolder(path)) {
    if (isFile(path / "result.json")) return FileKind::Result;
    return isFile(path / "config.json") || traceFilesIn(path).empty() ? FileKind::Model : FileKind::Trace;
  }
  const std::string extension = lowered(path.extension().string());
  if (!isFile(path)) return contains(Words{".yaml", ".yml", ".json"}, extension) ? FileKind::Document : FileKind::Model;
  if (extension == ".py" && isSnippet(readHead(path, std::size_t{1} << 16))) return FileKind::Document;
  if (contains(Words{".py", ".pt", ".pt2", ".pth", ".bin", ".safetensors"}, extension)) return FileKind::Model;
  if (isSafetensors(path)) return FileKind::Model;

  const std::string head = readHead(path, std::size_t{1} << 20);
  const std::string_view text = trimmed(head);
  const bool binaryTrace = head.starts_with("\x1F\x8B") || head.starts_with("SQLite format") || beginsAsPickle(head) ||
                           contains(Words{".nsys-rep", ".qdrep"}, extension);
  if (binaryTrace || (text.starts_with('[') && contains(text, "\"ph\""))) return FileKind::Trace;
  if (!text.starts_with('{')) return FileKind::Document;
  if (contains(text, "\"traceEvents\"")) return FileKind::Trace;
  if (contains(text, "\"" + std::string(kResultFormat) + "\"")) return FileKind::Result;
  const bool namesModel = contains(text, "\"model_type\"") || contains(text, "\"pretrained_cfg\"");
  if (path.filename() == "adapter_config.json") return FileKind::Model;
  return path.filename() == "config.json" && namesModel ? FileKind::Model : FileKind::Document;
}

}  // namespace tb
