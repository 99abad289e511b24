#pragma once

#include <cstdint>
#include <vector>

#include "core/base/files.h"
#include "core/model/model_info.h"

namespace tb {

struct StoredTensor {
  ParameterInfo parameter;
  std::int64_t count = 0;
  std::int64_t bytes = 0;
};

/// Whether the name is that of a safetensors file, or of an index of such shards.
bool isSafetensors(const fs::path& path);

/// Finds model.safetensors or its shard index in a folder; empty if it has neither.
fs::path safetensorsIn(const fs::path& folder);

/// Lists the tensors of a file, or of every shard of an index, reading only the headers. Throws Error if a file is
/// missing, damaged, or not as long as its header says.
std::vector<StoredTensor> readSafetensors(const fs::path& path);

/// Builds a module tree from the tensors' names. Its modules have no types, and buffers count as parameters.
ModelInfo describeWeights(const fs::path& path);

}  // namespace tb
