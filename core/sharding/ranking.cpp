#include "core/sharding/ranking.h"

#include <cmath>

#include "core/base/error.h"
#include "core/settings/sections/mesh.h"

namespace tb::sharding {
namespace {

/// Counts the ways to factor `devices` into `axes` sizes, by sharing out each prime's exponent among the axes.
double countMeshes(std::int64_t devices, std::size_t axes) {
  double count = 1;
  for (std::int64_t prime = 2; devices > 1; ++prime) {
    if (prime * prime > devices) prime = devices;
    for (double exponent = 1; devices % prime == 0; devices /= prime, ++exponent)
      count *= (exponent + static_cast<double>(axes) - 1) / exponent;
  }
  return count;
}

class Ranker {
 public:
  Ranker(Estimator& estimator, const RankingRequest& request, const std::stop_token& stop)
      : estimator_(estimator), request_(request), stop_(stop), dims_(request.axisCount) {
    for (std::int64_t size = 1; size * size <= request.devices; ++size) {
      if (request.devices % size != 0) continue;
      divisors_.push_back(size);
      if (size * size != request.devices) divisors_.push_back(request.devices / size);
    }
  }

  Ranking rank() {
    fill(0, request_.devices);
    keepBest();
    if (ranking_.fittingCount > 0) std::erase_if(ranking_.best, [&](const Estimate& one) { return !fits(one); });
    return std::move(ranking_);
  }

 private:
  bool fits(const Estimate& mesh) const { return request_.capacity <= 0 || mesh.memory.total() <= request_.capacity; }

  void fill(std::size_t axis, std::int64_t left) {
    if (axis + 1 == dims_.size()) {
      dims_[axis] = left;
      return consider();
    }
    for (const std::int64_t size : divisors_) {
      if (left % size != 0) continue;
      dims_[axis] = size;
      fill(axis + 1, left / size);
    }
  }

  void consider() {
    if (stop_.stop_requested()) throw Cancelled();
    std::optional<Sizes> along = sizesWithinHost(dims_, request_.hosts);
    if (!along) return;
    std::ranges::transform(dims_, *along, along->begin(), std::divides());
    ranking_.best.push_back(estimator_.estimate(dims_, *along));
    ++ranking_.meshCount;
    if (fits(ranking_.best.back())) ++ranking_.fittingCount;
    if (ranking_.best.size() / 2 > std::max<std::size_t>(request_.most, 512)) keepBest();
  }

  void keepBest() {
    // Costs are rounded, so that meshes which differ only by floating-point error are ordered by their memory.
    const auto order = [&](const Estimate& mesh) {
      const double memory = mesh.memory.total();
      const double cost = mesh.cost ? std::round(*mesh.cost * 1e6) : -static_cast<double>(mesh.batchWays);
      return std::tuple(!fits(mesh), !mesh.cautions.empty(), fits(mesh) ? cost : memory,
                        mesh.cost ? 0 : mesh.traffic.weighted(), memory);
    };
    // A tie goes to the mesh with the larger leading axes, as the simpler one.
    std::ranges::sort(ranking_.best, [&](const Estimate& a, const Estimate& b) {
      return order(a) != order(b) ? order(a) < order(b) : a.dims > b.dims;
    });
    if (ranking_.best.size() > request_.most) ranking_.best.resize(request_.most);
  }

  Estimator& estimator_;
  const RankingRequest& request_;
  const std::stop_token& stop_;
  Sizes divisors_;
  Sizes dims_;
  Ranking ranking_;
};

}  // namespace

std::optional<Ranking> rankMeshes(Estimator& estimator, const RankingRequest& request, const std::stop_token& stop) {
  if (countMeshes(request.devices, request.axisCount) > kMaxMeshes) return std::nullopt;
  return Ranker(estimator, request, stop).rank();
}

}  // namespace tb::sharding
