#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/document/diagnostic.h"

namespace tb {

/// A device mesh as it was written, and the machines that it is for.
struct MeshRequest {
  Value dims;
  Value names;
  Value dcnDims;
  std::optional<std::int64_t> devices;  // over all hosts
  std::int64_t hosts = 1;
};

struct Mesh {
  std::vector<std::int64_t> dims;  // with a -1 only if the number of devices is unknown
  Diagnostics diagnostics;         // their paths are axis_dims, axis_names or dcn_axis_dims
};

/// As EasyDeL resolves it, on one slice.
Mesh resolveMesh(const MeshRequest& request);

}  // namespace tb
