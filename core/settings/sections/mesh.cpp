#include "core/settings/sections/mesh.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/document/yaml.h"

namespace tb {
namespace {

using Sizes = std::vector<std::int64_t>;

constexpr std::int64_t kRest = -1;
constexpr std::int64_t kLargest = INT32_MAX;  // products saturate here, far above any cluster's size

/// Reads a list of axis sizes; empty unless each is positive or -1.
std::optional<Sizes> readSizes(const Value& written) {
  Sizes sizes;
  for (const Value& item : written.items()) {
    const std::int64_t size = item.integer().value_or(0);
    if (size <= 0 && size != kRest) return std::nullopt;
    sizes.push_back(std::min(size, kLargest));
  }
  return sizes.empty() ? std::nullopt : std::optional(sizes);
}

std::int64_t productOf(const Sizes& sizes) {
  std::int64_t product = 1;
  for (const std::int64_t size : sizes) product = std::min(product * std::abs(size), kLargest);
  return product;
}

/// Fills in the -1 so that the sizes multiply to `total`; empty if they cannot.
std::optional<Sizes> filled(Sizes sizes, std::int64_t total) {
  const std::int64_t rest = total / productOf(sizes);
  if (const auto open = std::find(sizes.begin(), sizes.end(), kRest); open != sizes.end() && rest > 0) *open = rest;
  const bool closed = std::count(sizes.begin(), sizes.end(), kRest) == 0;
  return closed && productOf(sizes) == total ? std::optional(sizes) : std::nullopt;
}

class MeshResolver {
 public:
  explicit MeshResolver(const MeshRequest& request) : request_(request) {}

  Mesh resolve() {
    if (checkForm() && request_.devices && fit(*request_.devices) && request_.hosts > 1) spreadOverHosts();
    return std::move(mesh_);
  }

 private:
  bool refuse(const char* code, const char* key, std::string message, std::optional<Fix> fix = {}) {
    mesh_.diagnostics.push_back({.code = code, .message = std::move(message), .path = {key}, .fix = std::move(fix)});
    return false;
  }
  void doubt(const char* code, const char* key, std::string message) {
    mesh_.diagnostics.push_back({Severity::Warning, code, std::move(message), {key}});
  }

  bool checkForm() {
    const Value::List& names = request_.names.items();
    const auto isName = [](const Value& name) { return name.isText(); };
    if (!request_.names.isList() || !std::all_of(names.begin(), names.end(), isName)) {
      return refuse("wrong_type", "axis_names", "The axes must be a list of names, such as [dp, fsdp, ep, tp, sp].");
    }
    if (request_.dims.isList() && request_.dims.items().size() != names.size()) {
      return refuse("length_mismatch", "axis_dims",
                    fmt::format("There are {} for {}. Give each axis one size.",
                                counted(request_.dims.items().size(), "size"), counted(names.size(), "name")));
    }
    const auto sizes = readSizes(request_.dims);
    if (!sizes) {
      return refuse("bad_axis_size", "axis_dims",
                    "The sizes must be a list of whole numbers above 0, with -1 for the devices that remain.");
    }
    mesh_.dims = *sizes;
    if (std::count(sizes->begin(), sizes->end(), kRest) > 1) {
      return refuse("multiple_wildcards", "axis_dims", "Only one size can be -1. Give the others a number.");
    }
    Words sorted = request_.names.texts();
    std::sort(sorted.begin(), sorted.end());
    if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
      doubt("repeated_axis", "axis_names",
            fmt::format("Two axes are called {}, which gives a broken mesh. Rename one.", elided(*twice, 40)));
    }
    return true;
  }

  bool fit(std::int64_t devices) {
    if (devices == 1 && productOf(mesh_.dims) > 1) {
      doubt("mesh_collapsed", "axis_dims", "On one device every axis has size 1, so nothing is sharded.");
      std::fill(mesh_.dims.begin(), mesh_.dims.end(), 1);
    }
    if (const auto sizes = filled(mesh_.dims, devices)) {
      mesh_.dims = *sizes;
      return true;
    }
    const bool open = std::count(mesh_.dims.begin(), mesh_.dims.end(), kRest) > 0;
    Sizes fitting = mesh_.dims;
    const Words names = request_.names.texts();
    const auto fsdp = std::find(names.begin(), names.end(), "fsdp");
    if (!open) fitting[fsdp != names.end() ? static_cast<std::size_t>(fsdp - names.begin()) : 0] = kRest;
    std::optional<Fix> fix;
    if (filled(fitting, devices)) fix = Fix{"Use " + toYamlLine(fitting), {Edit::set({"axis_dims"}, fitting)}};
    return refuse("device_count_mismatch", "axis_dims",
                  fmt::format("The {}sizes multiply to {}, which {} the {} devices.", open ? "given " : "",
                              productOf(mesh_.dims), open ? "does not divide" : "is not", devices),
                  fix);
  }

  void spreadOverHosts() {
    const auto within = sizesWithinHost(mesh_.dims, request_.hosts);
    if (!within) {
      refuse("host_count_mismatch", "axis_dims",
             fmt::format("{} hosts cannot be taken evenly out of the leading axes of {}.", request_.hosts,
                         toYamlLine(mesh_.dims)));
      return;
    }
    Sizes local = *within;
    for (std::size_t axis = 0; axis < local.size(); ++axis) mesh_.hostsAlong.push_back(mesh_.dims[axis] / local[axis]);
    if (request_.dcnDims.isNull()) return;
    auto across = readSizes(request_.dcnDims);
    if (across) across = filled(*across, request_.hosts);
    if (!across || across->size() != local.size()) {
      refuse("dcn_mismatch", "dcn_axis_dims",
             fmt::format("These must be one size for each axis, multiplying to the {} hosts.", request_.hosts));
      return;
    }
    mesh_.hostsAlong = *across;
    for (std::size_t axis = 0; axis < local.size(); ++axis) local[axis] *= (*across)[axis];
    if (local == mesh_.dims) return;
    doubt("mesh_reshaped", "dcn_axis_dims",
          fmt::format("With these, the mesh silently becomes {}, not {}.", toYamlLine(local), toYamlLine(mesh_.dims)));
    mesh_.dims = local;
  }

  const MeshRequest& request_;
  Mesh mesh_;
};

}  // namespace

std::optional<Sizes> sizesWithinHost(Sizes dims, std::int64_t hosts) {
  const std::int64_t devices = productOf(dims);
  std::int64_t unplaced = hosts;
  for (std::int64_t& size : dims) {
    const std::int64_t taken = std::min(size, unplaced);
    size /= taken;
    unplaced /= taken;
  }
  return productOf(dims) * hosts == devices ? std::optional(dims) : std::nullopt;
}

Mesh resolveMesh(const MeshRequest& request) {
  return MeshResolver(request).resolve();
}

}  // namespace tb
