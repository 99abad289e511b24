#pragma once

#include <stop_token>

#include "core/sharding/estimate.h"

namespace tb::sharding {

inline constexpr std::size_t kMaxMeshes = 2'000'000;

struct Ranking {
  std::size_t meshCount = 0;  // the meshes that can be laid over the hosts
  std::size_t fittingCount = 0;
  /// The meshes that fit, best first; if none does, those that come nearest.
  std::vector<Estimate> best = {};
};

struct RankingRequest {
  std::size_t axisCount = 0;
  std::int64_t devices = 1;
  std::int64_t hosts = 1;
  double capacity = 0;   // bytes; with 0, every mesh fits
  std::size_t most = 0;  // how many of the best to list
};

/// Estimates and ranks every way to size the axes. Empty if there are over kMaxMeshes. Throws Cancelled.
std::optional<Ranking> rankMeshes(Estimator& estimator, const RankingRequest& request, const std::stop_token& stop);

}  // namespace tb::sharding
