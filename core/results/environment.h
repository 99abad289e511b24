#pragma once

#include "core/document/record.h"

/// The keys of a result's `environment`: where it was measured, and with which software.
namespace tb::env {

inline constexpr Key<std::string> device{"device"};
inline constexpr Key<std::string> device_name{"device_name"};
inline constexpr Key<std::optional<std::int64_t>> threads{"threads"};
inline constexpr Key<std::string> python_version{"python_version"};
inline constexpr Key<std::string> torch_version{"torch_version"};
inline constexpr Key<std::string> cuda_version{"cuda_version"};
inline constexpr Key<std::string> transformers_version{"transformers_version"};
inline constexpr Key<std::string> start_method{"start_method"};
inline constexpr Key<std::string> host{"host"};
inline constexpr Key<Value> slurm{"slurm"};

}  // namespace tb::env
