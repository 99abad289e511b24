#pragma once

#include <cstdint>
#include <optional>

#include "core/hardware/capabilities.h"
#include "core/model/model_facts.h"

namespace tb {

/// The hardware and model to validate settings for, as given by the user or seen by a runner. No file stores them.
struct Assumptions {
  std::optional<Gpu> gpu = {};               // in place of this machine's
  std::optional<std::int64_t> devices = {};  // over all hosts
  std::int64_t hosts = 1;
  std::optional<ModelFacts> model = {};  // in place of what its config.json says
};

}  // namespace tb
