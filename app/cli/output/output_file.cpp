#include "app/cli/output/output_file.h"

#include <fmt/core.h>

#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/base/own_outputs.h"

namespace tb::cli {

void requireReplaceable(const std::string& path, const Arguments& arguments) {
  if (arguments.yes || isFreeToReplace(path) || (!arguments.json && confirm(fmt::format("Replace {}?", path)))) return;
  throw Error(
      Error::Kind::Usage, "would_overwrite",
      fmt::format(
          "{} exists, and is not as this version of tunebench wrote it on this machine. Its contents would be lost.",
          path),
      "Choose another name, or pass --yes.");
}

void writeOutput(const std::string& path, std::string_view content, const Arguments& arguments) {
  const bool unchanged = isFile(path) && readHead(path, content.size() + 1) == content;
  if (!unchanged) requireReplaceable(path, arguments);
  writeFile(path, content);
  rememberOutput(path);
}

}  // namespace tb::cli
