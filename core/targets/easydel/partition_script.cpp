#include "core/targets/easydel/partition_script.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"

namespace tb {
namespace {

constexpr const char* kScript =
    R"python("""Shards a causal language model with EasyDeL, over {devices} devices. Written by tunebench."""

import jax.numpy as jnp
from easydel import AutoEasyDeLConfig, AutoEasyDeLModelForCausalLM, AutoShardAndGatherFunctions, TaskType
from jax.sharding import PartitionSpec

MODEL = {model}
MESH = {{
    'sharding_axis_dims': {dims},
    'sharding_axis_names': {names},
    'sharding_dcn_axis_dims': {dcn},
}}
DTYPES = {{'param_dtype': jnp.{weights}, 'dtype': jnp.{computed}}}
# The first rule that matches a path wins.
PARTITION_RULES = (
{rules})


def load_model(name=MODEL, **options):
    """The model, with its weights on the mesh."""
    options = {{**MESH, **DTYPES, 'partition_rules': PARTITION_RULES, **options}}
    return AutoEasyDeLModelForCausalLM.from_pretrained(name, **options)


def shard_and_gather_functions(name=MODEL, flatten=True):
    """Two trees with a function for each array: one puts it on the mesh, the other gives it back whole, as NumPy."""
    config = AutoEasyDeLConfig.from_pretrained(name, model_task=TaskType.CAUSAL_LM, **MESH)
    return AutoShardAndGatherFunctions.from_config(config, partition_rules=PARTITION_RULES, flatten=flatten)
)python";

/// The value as a Python literal, with lists as tuples.
std::string literal(const Value& value) {
  if (!value.isList()) return toPython(value);
  Words items;
  for (const Value& item : value.items()) items.push_back(literal(item));
  return "(" + join(items, ", ") + (items.size() == 1 ? ",)" : ")");
}

}  // namespace

std::string partitionScript(const sharding::Plan& plan, const Settings& settings, const std::string& model) {
  std::string rules;
  for (const sharding::Rule& rule : plan.rules) {
    const Value spec = sharding::toValue(rule.spec);
    Words entries;
    for (const Value& entry : spec.items()) entries.push_back(literal(entry));
    rules += fmt::format("    ({}, PartitionSpec({})),\n", toPython(rule.pattern), join(entries, ", "));
  }
  const std::string& weights = settings.get(keys::precision::weights);
  return fmt::format(
      fmt::runtime(kScript), fmt::arg("devices", plan.request.cluster.devices),
      fmt::arg("model", toPython(model.empty() ? Value() : Value(model))),
      fmt::arg("dims", literal(settings[keys::sharding::axis_dims])),
      fmt::arg("names", literal(settings[keys::sharding::axis_names])),
      fmt::arg("dcn", literal(settings[keys::sharding::dcn_axis_dims])), fmt::arg("weights", weights),
      fmt::arg("computed",
               settings[keys::precision::autocast].isText() ? settings.get(keys::precision::autocast) : weights),
      fmt::arg("rules", rules));
}

}  // namespace tb
