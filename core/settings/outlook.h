#pragma once

#include <cstdint>
#include <optional>

#include "core/model/model_facts.h"
#include "core/settings/capabilities.h"

namespace tb {

/// What the user has said, or a runner has seen, of where settings will run and on what. No file holds it.
struct Outlook {
  std::optional<Gpu> gpu = {};               // in place of this machine's
  std::optional<std::int64_t> devices = {};  // over all hosts
  std::int64_t hosts = 1;
  std::optional<ModelFacts> model = {};  // in place of what its config.json says
};

}  // namespace tb
