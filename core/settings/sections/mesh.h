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
  std::vector<std::int64_t> dims;        // with a -1 only if the number of devices is unknown
  std::vector<std::int64_t> hostsAlong;  // how many hosts each axis spans; empty on one host
  Diagnostics diagnostics;               // their paths are axis_dims, axis_names or dcn_axis_dims
};

/// Validates a mesh and fills in its -1 as EasyDeL does on a single slice.
Mesh resolveMesh(const MeshRequest& request);

/// The axis sizes within one host, once EasyDeL divides the leading axes among the hosts. Empty if that is uneven.
std::optional<std::vector<std::int64_t>> sizesWithinHost(std::vector<std::int64_t> dims, std::int64_t hosts);

}  // namespace tb
