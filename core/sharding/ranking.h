#pragma once

#include <stop_token>

#include "core/sharding/estimate.h"

namespace tb::sharding {

inline constexpr std::size_t kMaxMeshes = 2'000'000;

struct Ranking {
  std::size_t meshCount = 0;  // the meshes that the framework can run on these hosts
  std::size_t fittingCount = 0;
  /// The meshes that fit, best first; if none does, those that come nearest.
  std::vector<Estimate> best = {};
};

struct RankingRequest {
  Framework framework = Framework::PyTorch;
  Words names;
  std::int64_t devices = 1;
  std::int64_t hosts = 1;
  double capacity = 0;   // bytes; with 0, every mesh fits
  std::size_t most = 0;  // how many of the best to list
};

/// How many hosts each axis spans, if devices are dealt in the order of the axes, so that neighbours share the last.
Sizes hostsAlongAxes(const Sizes& dims, std::int64_t hosts);

/// Estimates and ranks every way to size the axes. Empty if there are over kMaxMeshes. Throws Cancelled.
std::optional<Ranking> rankMeshes(Estimator& estimator, const RankingRequest& request, const std::stop_token& stop);

}  // namespace tb::sharding
