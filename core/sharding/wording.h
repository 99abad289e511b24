#pragma once

#include "core/sharding/plan.h"

// How a plan is put, in the terminal and in the window alike.

namespace tb::sharding {

/// "fsdp 128 × tp 8", without the axes of size 1.
std::string meshText(const Words& names, const Sizes& dims);
/// "4096 × 512".
std::string shapeText(const Sizes& shape);
/// "fsdp·sp, tp"; "whole" if nothing is split.
std::string specText(const Spec& spec);
/// "heads_not_divisible".
const char* codeOf(Caution caution);
/// "splits a head".
std::string cautionText(const Estimate& mesh);
/// "1.23×".
std::string costText(const Estimate& mesh);

/// "Fits: 61.2 GiB of 74.5 GiB on each H100". The plan must have an estimate.
std::string verdictText(const Plan& plan);
/// "1,024 devices on 128 hosts · training · batch 1,024 × 2,048 · …"
std::string conditionsText(const Plan& plan);
/// "212 of 1,001 meshes fit", or why there is no list.
std::string rankingText(const Plan& plan);

/// As options and JSON name them, in the order of Optimizer.
const Words& optimizerNames();

struct Part {
  std::string name;
  std::optional<double> bytes;
  bool estimated = false;
};

std::vector<Part> partsOf(const DeviceMemory& memory);
std::vector<Part> partsOf(const Traffic& traffic);

/// The same parameter of every layer, where all are split alike.
struct ParameterGroup {
  std::string path;   // with * for each number, if it stands for several
  std::size_t first;  // in the model's weights and the plan's shards
  std::size_t count = 1;
};

std::vector<ParameterGroup> groupParameters(const Plan& plan);

}  // namespace tb::sharding
