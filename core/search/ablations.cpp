#include "core/search/ablations.h"

#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

/// Whether `field` has no effect once the setting `key` is reverted.
bool dependsOn(const Field& field, const std::string& key) {
  if (key == keys::compile::enabled)
    return field.section() == "compile" || field.key == keys::generation::compile_prefill;
  if (key == keys::cuda_graph::impl) return field.section() == "cuda_graph";
  if (key == "runtime") return field.section() == "onnxruntime";
  return key == keys::precision::autocast && field.key == keys::precision::grad_scaler;
}

}  // namespace

std::vector<Ablation> ablationsOf(const Settings& settings, const Settings& baseline) {
  std::vector<Ablation> ablations;
  for (const Field& field : settingsFields()) {
    const Value& value = settings.valueAt(field.key);
    const Value& original = baseline.valueAt(field.key);
    // Loss scaling protects small gradients later in the job. It is not there for speed, so it is never ablated.
    if (!settings.differsAt(field.key, baseline) || field.key == keys::precision::grad_scaler) continue;
    if (value.entries().size() > 1) {
      for (const auto& [name, entry] : value.entries()) {
        if (original[name] == entry) continue;
        Value fewer = value;
        fewer.erasePath({name});
        if (!original[name].isNull()) fewer.set(name, original[name]);
        ablations.push_back({split(name, '.').back(), settings});
        ablations.back().settings.setAt(field.key, fewer);
      }
      continue;
    }
    ablations.push_back({field.key == keys::compile::enabled ? "compile" : field.path().back(), settings});
    for (const Field& other : settingsFields()) {
      if (&other == &field || dependsOn(other, field.key)) ablations.back().settings.copyAt(other.key, baseline);
    }
    // An entry that only left some modules out of this setting has no more to do.
    if (field.key != keys::modules)
      ablations.back().settings = withoutEntriesOf(ablations.back().settings, field.key, original);
  }
  return ablations;
}

}  // namespace tb
