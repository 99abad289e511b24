#pragma once

#include "core/sharding/plan.h"

// The text that describes a plan, shared by the terminal and the window.

namespace tb::sharding {

/// "fsdp 128 × tp 8", without the axes of size 1.
std::string meshText(const Words& names, const Sizes& dims);
/// "4096 × 512".
std::string shapeText(const Sizes& shape);
/// "fsdp·sp, tp"; "whole" if nothing is split.
std::string specText(const Spec& spec);
/// A caution's diagnostic code: "heads_not_divisible".
const char* codeOf(Caution caution);
/// A mesh's cautions in brief: "splits a head, uneven batch".
std::string cautionText(const Estimate& mesh);
/// "1.23×".
std::string costText(const Estimate& mesh);

/// "Fits: about 61.2 GiB of 74.5 GiB on each H100". The plan must have an estimate.
std::string verdictText(const Plan& plan);
/// "Planned for EasyDeL, since the job is EasyDeL's."
std::string frameworkText(const Plan& plan);
/// "1,024 devices on 128 hosts · training · batch 1,024 × 2,048 · …"
std::string conditionsText(const Plan& plan);
/// "212 of 1,001 meshes fit", or why there is no list.
std::string rankingText(const Plan& plan);

struct Part {
  std::string name;
  std::optional<double> bytes;
  bool estimated = false;
};

std::vector<Part> partsOf(const DeviceMemory& memory);
std::vector<Part> partsOf(const Traffic& traffic);

/// One parameter across all the layers that shard it alike, shown as one row.
struct ParameterGroup {
  std::string path;   // with * for each number, if it stands for several
  std::size_t first;  // the first member's index in the model's weights and the plan's shards
  std::size_t count = 1;
};

std::vector<ParameterGroup> groupParameters(const Plan& plan);

}  // namespace tb::sharding
