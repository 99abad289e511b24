#pragma once

#include <memory>

#include "core/hardware/capabilities.h"
#include "core/settings/schema/field_values.h"
#include "core/sharding/partition_rules.h"
#include "core/sharding/ranking.h"

namespace tb::sharding {

inline constexpr std::int64_t kMaxDevices = 1 << 20;
inline constexpr std::int64_t kUsualDevicesPerHost = 8;

struct Cluster {
  std::int64_t devices = 1;
  std::optional<std::int64_t> hosts = {};
  Gpu gpu = {};  // its memory is 0 if unknown

  /// `hosts` if it is given. Otherwise assumes eight devices a host if that divides evenly, or else one host.
  std::int64_t hostCount() const;
};

/// This machine's first GPU, or else an H100.
Gpu defaultGpu(const Capabilities& capabilities);

struct Request {
  std::shared_ptr<const Model> model;
  Settings settings;  // their `sharding` section is what is planned
  Cluster cluster;
  Step step;
  std::size_t mostMeshes = 10;       // how many of the best to list
  std::string frameworkReason = {};  // see FrameworkChoice
};

/// How one of the model's weights is sharded.
struct Shard {
  int rule = kNoRule;
  Spec spec = {};    // without the entries that do not divide their dimension
  Sizes shape = {};  // the largest shard's
  double bytes = 0;
  bool leftWhole = false;  // its rule splits a dimension that the axes do not divide
};

/// The planner's result, which may be partial: an invalid mesh still gives a ranking, and invalid rules a mesh.
struct Plan {
  Request request;
  Diagnostics diagnostics = {};  // their paths begin with "sharding"
  Words names = {};
  Sizes dims = {};  // resolved; this and the next are empty if the mesh is faulty
  Sizes hostsAlong = {};
  Rules rules = {};
  std::vector<std::size_t> parametersByRule = {};
  std::vector<Shard> shards = {};  // one for each weight; this and the next are empty after any error
  std::optional<Estimate> estimate = {};
  std::optional<Ranking> ranking = {};

  Framework framework() const { return request.model->framework; }
  double capacity() const { return static_cast<double>(request.cluster.gpu.memoryBytes); }
  /// Whether the mesh's memory estimate fits the GPU; empty if the capacity is unknown.
  std::optional<bool> fits(const Estimate& mesh) const;
};

/// Shards the model over the requested mesh, estimates its cost, and ranks all meshes. Throws Cancelled.
Plan makePlan(Request request, const std::stop_token& stop = {});

/// The same settings with another mesh, whose hosts lie along its leading axes.
Settings withMesh(Settings settings, const Sizes& dims);

}  // namespace tb::sharding
