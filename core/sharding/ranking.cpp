#include "core/sharding/ranking.h"

#include <cmath>
#include <numeric>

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

bool canSplit(const RankingRequest& request, const std::string& axis) {
  return request.framework == Framework::EasyDeL || isTorchAxis(axis);
}

class Ranker {
 public:
  Ranker(Estimator& estimator, const RankingRequest& request, const std::stop_token& stop)
      : estimator_(estimator), request_(request), stop_(stop), dims_(request.names.size()) {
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
    const bool splits = canSplit(request_, request_.names[axis]);
    if (axis + 1 == dims_.size()) {
      dims_[axis] = left;
      if (splits || left == 1) consider();
      return;
    }
    for (const std::int64_t size : divisors_) {
      if (left % size != 0 || (size > 1 && !splits)) continue;
      dims_[axis] = size;
      fill(axis + 1, left / size);
    }
  }

  void consider() {
    if (stop_.stop_requested()) throw Cancelled();
    if (request_.framework == Framework::EasyDeL && !sizesWithinHost(dims_, request_.hosts)) return;
    Estimate mesh = estimator_.estimate(dims_, hostsAlongAxes(dims_, request_.hosts));
    if (!mesh.runs) return;
    ranking_.best.push_back(std::move(mesh));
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

Sizes hostsAlongAxes(const Sizes& dims, std::int64_t hosts) {
  Sizes along;
  for (const std::int64_t size : dims) {
    along.push_back(std::gcd(size, hosts));
    hosts /= along.back();
  }
  return along;
}

std::optional<Ranking> rankMeshes(Estimator& estimator, const RankingRequest& request, const std::stop_token& stop) {
  const auto axes =
      std::ranges::count_if(request.names, [&](const std::string& name) { return canSplit(request, name); });
  if (countMeshes(request.devices, static_cast<std::size_t>(axes)) > kMaxMeshes) return std::nullopt;
  return Ranker(estimator, request, stop).rank();
}

}  // namespace tb::sharding
