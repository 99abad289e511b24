#include "core/targets/misspelt_keys.h"

#include <fmt/core.h>

#include "core/settings/schema/lenient.h"

namespace tb {

void warnAboutMisspeltKeys(const Value& root, const Words& paths, JobReading& reading) {
  for (const std::string& dotted : paths) {
    const Path exact = pathOf(dotted);
    const Path written = spelledPath(root, exact);
    if (written.back() == exact.back()) continue;
    reading.warn("unknown_key", written,
                 fmt::format("Keys are exact here, so {} is not read as {}.", written.back(), exact.back()),
                 Fix{"Rename to " + exact.back(), {Edit::rename(written, exact.back())}});
  }
}

}  // namespace tb
