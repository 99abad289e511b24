#include "core/sharding/plan.h"

#include <fmt/core.h>

#include "core/hardware/gpus.h"
#include "core/settings/sections/mesh.h"
#include "core/sharding/easydel_layout.h"
#include "core/sharding/warnings.h"

namespace tb::sharding {
namespace {

class Planner {
 public:
  explicit Planner(Request request) : plan_{std::move(request)}, model_(*plan_.request.model) {}

  Plan run(const std::stop_token& stop) {
    const bool named = placeMesh();
    if (isTorch()) refuseEasyDelSettings();
    const auto chosen = isTorch() ? std::vector<int>() : chooseRules();
    if (!named || !chosen) return std::move(plan_);
    if (isTorch()) {
      asked_ = torchAxes(model_.weights, plan_.names);
    } else if (!findAxes(*chosen)) {
      return std::move(plan_);
    }
    const Request& request = plan_.request;
    Estimator estimator(model_, plan_.names, asked_, *chosen, request.step);
    const Cluster& cluster = request.cluster;
    plan_.ranking = rankMeshes(
        estimator,
        {model_.framework, plan_.names, cluster.devices, cluster.hostCount(), plan_.capacity(), request.mostMeshes},
        stop);
    if (!plan_.dims.empty()) {
      isTorch() ? cutTorchShards() : cutShards(*chosen);
      plan_.estimate = estimator.estimate(plan_.dims, plan_.hostsAlong);
      addWarnings(plan_);
    }
    return std::move(plan_);
  }

 private:
  bool isTorch() const { return model_.framework == Framework::PyTorch; }
  const Value& setting(const std::string& key) const { return plan_.request.settings.valueAt("sharding." + key); }

  void add(Severity severity, const char* code, const char* key, std::string message, Span span = {}) {
    plan_.diagnostics.push_back({severity, code, std::move(message), {"sharding", key}, span});
  }

  /// Resolves the requested mesh. Returns whether its axis names are usable, even if its sizes are not.
  bool placeMesh() {
    const Cluster& cluster = plan_.request.cluster;
    Mesh mesh =
        resolveMesh({setting("axis_dims"), setting("axis_names"), isTorch() ? Value() : setting("dcn_axis_dims"),
                     cluster.devices, isTorch() ? 1 : cluster.hosts.value_or(1)});
    for (Diagnostic& found : mesh.diagnostics) {
      found.path.insert(found.path.begin(), "sharding");
      if (found.fix) found.fix->edits.front().path = found.path;
      plan_.diagnostics.push_back(std::move(found));
    }
    plan_.names = setting("axis_names").texts();
    if (plan_.names.size() > kMaxAxes)
      add(Severity::Error, "too_many_axes", "axis_names", fmt::format("A mesh can have up to {} axes.", kMaxAxes));
    if (!hasErrors(plan_.diagnostics)) {
      plan_.dims = mesh.dims;
      plan_.hostsAlong = mesh.hostsAlong;
      if (mesh.hostsAlong.empty()) assumeHosts();
    }
    return !plan_.names.empty() && plan_.names.size() == setting("axis_names").items().size() &&
           plan_.names.size() <= kMaxAxes;
  }

  /// Spreads the mesh over an assumed host count, which affects the traffic estimate but never causes an error.
  void assumeHosts() {
    const std::int64_t hosts = plan_.request.cluster.hostCount();
    plan_.hostsAlong = hostsAlongAxes(plan_.dims, hosts);
    if (isTorch()) return;
    if (!sizesWithinHost(plan_.dims, hosts)) {
      add(Severity::Warning, "host_count_mismatch", "axis_dims",
          fmt::format("If these are {} hosts, EasyDeL cannot take them evenly out of the leading axes.", hosts));
    }
    if (!setting("dcn_axis_dims").isNull()) {
      add(Severity::Warning, "dcn_ignored", "dcn_axis_dims",
          "On one host, the sizes across hosts are silently ignored. Give the number of hosts to check them.");
    }
  }

  void refuseEasyDelSettings() {
    if (const auto foreign = easyDelSettingIn(plan_.request.settings)) {
      add(Severity::Error, "not_in_pytorch", foreign->key.c_str(),
          fmt::format("PyTorch cannot apply {}. Use only dp, fsdp and tp, or plan for EasyDeL.", foreign->text));
      plan_.dims.clear();
      plan_.hostsAlong.clear();
    }
  }

  std::optional<std::vector<int>> chooseRules() {
    const bool given = !setting("rules").isNull();
    const auto rules = given ? readRules(setting("rules"), plan_.diagnostics) : defaultRules(model_.weights);
    if (!rules && !given) {
      add(Severity::Error, "too_many_rules", "rules",
          "The modules have too many different names for the default rules. Give sharding.rules, in which one pattern "
          "can cover many.");
    }
    if (!rules) return std::nullopt;
    plan_.rules = *rules;
    auto chosen = matchRules(plan_.rules, model_.weights, plan_.diagnostics);
    if (!chosen) return std::nullopt;
    plan_.parametersByRule.resize(rules->size());
    for (const int rule : *chosen) {
      if (rule != kNoRule) ++plan_.parametersByRule[static_cast<std::size_t>(rule)];
    }
    return chosen;
  }

  /// Resolves each weight's spec to axis masks. As in EasyDeL, entries beyond the weight's dimensions are not checked.
  bool findAxes(const std::vector<int>& chosen) {
    for (std::size_t index = 0; index < chosen.size(); ++index) {
      std::vector<Axes>& dims = asked_.emplace_back(model_.weights[index].shape.size());
      if (chosen[index] == kNoRule) continue;
      const Spec& spec = plan_.rules[static_cast<std::size_t>(chosen[index])].spec;
      Axes seen = 0;
      for (std::size_t dim = 0; dim < std::min(dims.size(), spec.size()); ++dim) {
        for (const std::string& name : spec[dim]) {
          const auto found = std::ranges::find(plan_.names, name);
          const Axes axis = found != plan_.names.end() ? Axes{1} << (found - plan_.names.begin()) : 0;
          if (axis == 0 || (seen & axis) != 0) return refuseAxis(chosen[index], name, axis != 0);
          seen |= axis;
          dims[dim] |= axis;
        }
      }
    }
    return true;
  }

  bool refuseAxis(int index, const std::string& name, bool twice) {
    const Rule& rule = plan_.rules[static_cast<std::size_t>(index)];
    const bool given = !setting("rules").isNull();
    const std::string subject = given ? fmt::format("Rule {} ({})", index, elided(rule.pattern, 60)) : "A default rule";
    add(Severity::Error, twice ? "axis_used_twice" : "unknown_mesh_axis", given ? "rules" : "axis_names",
        twice ? fmt::format("{} uses {} twice. An axis can split only one dimension.", subject, elided(name, 40))
              : fmt::format("{} uses {}, but the mesh has only {}. Add that axis, with size 1, or change the rules.",
                            subject, elided(name, 40), elided(listed(plan_.names, "and"), 120)),
        rule.span);
    return false;
  }

  void cutShards(const std::vector<int>& chosen) {
    for (std::size_t index = 0; index < chosen.size(); ++index) {
      const Weight& weight = model_.weights[index];
      Shard shard{chosen[index], Spec(weight.shape.size()), weight.shape};
      for (std::size_t dim = 0; dim < weight.shape.size(); ++dim) {
        if (asked_[index][dim] == 0) continue;
        const std::int64_t ways = waysOf(asked_[index][dim], plan_.dims);
        if (weight.shape[dim] % ways != 0) {
          shard.leftWhole = true;
          continue;
        }
        shard.spec[dim] = plan_.rules[static_cast<std::size_t>(shard.rule)].spec[dim];
        shard.shape[dim] /= ways;
      }
      shard.bytes = productOf(shard.shape) * plan_.request.step.storedBytes(weight);
      plan_.shards.push_back(std::move(shard));
    }
  }

  void cutTorchShards() {
    for (std::size_t index = 0; index < asked_.size(); ++index) {
      const Weight& weight = model_.weights[index];
      Shard shard{kNoRule, Spec(weight.shape.size()), weight.shape};
      for (const char* name : {"tp", "fsdp"}) {  // in the order in which they cut
        const auto axis = static_cast<std::size_t>(std::ranges::find(plan_.names, name) - plan_.names.begin());
        if (axis == plan_.names.size() || plan_.dims[axis] == 1) continue;
        for (std::size_t dim = 0; dim < weight.shape.size(); ++dim) {
          if ((asked_[index][dim] >> axis & 1) == 0) continue;
          shard.spec[dim].emplace_back(name);
          shard.shape[dim] = largestPart(shard.shape[dim], plan_.dims[axis]);
        }
      }
      shard.bytes = productOf(shard.shape) * plan_.request.step.storedBytes(weight);
      plan_.shards.push_back(std::move(shard));
    }
  }

  Plan plan_;
  const Model& model_;
  std::vector<std::vector<Axes>> asked_;
};

}  // namespace

std::int64_t Cluster::hostCount() const {
  return hosts.value_or(devices % kUsualDevicesPerHost == 0 ? devices / kUsualDevicesPerHost : 1);
}

Gpu defaultGpu(const Capabilities& capabilities) {
  return capabilities.gpus.empty() ? findGpu("H100") : capabilities.gpus.front();
}

std::optional<bool> Plan::fits(const Estimate& mesh) const {
  return capacity() > 0 ? std::optional(mesh.memory.total() <= capacity()) : std::nullopt;
}

Plan makePlan(Request request, const std::stop_token& stop) {
  Plan plan = Planner(std::move(request)).run(stop);
  std::ranges::stable_partition(plan.diagnostics,
                                [](const Diagnostic& one) { return one.severity == Severity::Error; });
  return plan;
}

Settings withMesh(Settings settings, const Sizes& dims) {
  settings.set(keys::sharding::axis_dims, dims);
  settings.set(keys::sharding::dcn_axis_dims, {});
  return settings;
}

}  // namespace tb::sharding
