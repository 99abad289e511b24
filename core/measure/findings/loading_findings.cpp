#include "core/measure/findings/loading_findings.h"

#include <fmt/core.h>

namespace tb {

Findings noteLoading(const ModelInfo& model, const Conditions& conditions) {
  Findings findings;
  const auto note = [&](const char* code, std::string message, const char* fix) {
    findings.push_back({Finding::Weight::Note, code, std::move(message), fix});
  };
  if (conditions.get(keys::workload::random_weights)) {
    note("random_weights", "The weights are random.",
         "Trained weights can overflow, round and route to experts differently. Check the winner on them.");
  }
  const auto layers = conditions.get(keys::workload::layers);
  if (layers && layers != model.fullLayerCount) {
    note("fewer_layers",
         model.fullLayerCount > layers
             ? fmt::format("The model has only {} of its {} layers.", *layers, *model.fullLayerCount)
             : fmt::format("The model is built with {}.", counted(static_cast<std::size_t>(*layers), "layer")),
         "Times and memory are not the whole model's, and its embeddings and head weigh more in a speed-up.");
  }
  const auto wantedLength = conditions.get(keys::workload::sequence_length);
  if (model.tokensInBatch && model.sequenceLength && model.sequenceLength < wantedLength) {
    note("shorter_rows",
         fmt::format("The model takes at most {} tokens, so no row has {}.", *model.sequenceLength, *wantedLength),
         "Give your data's longest row in workload.sequence_length.");
  }
  const bool isListed = std::ranges::any_of(conditions[keys::measure::unmodelled].items(), [](const Value& one) {
    return one["key"].text() == keys::workload::min_sequence_length;
  });
  if (model.tokensInBatch && model.batchSize && !conditions.isChanged(keys::workload::min_sequence_length) &&
      !isListed) {
    note("assumed_lengths",
         fmt::format("Rows are taken to be {:.0f} tokens long on average, and at most {}.",
                     *model.tokensInBatch / static_cast<double>(*model.batchSize), model.sequenceLength.value_or(0)),
         "Give your data's range in workload.min_sequence_length and workload.sequence_length.");
  }
  if (!model.strippedPrefixes.empty()) {
    Words quoted;
    for (const std::string& prefix : model.strippedPrefixes) quoted.push_back('"' + prefix + '"');
    note("prefixes_stripped", fmt::format("The weights' keys were stripped of {}.", listed(quoted, "and")), "");
  }
  if (const Words& names = model.unloadedParameters; !names.empty()) {
    note("weights_missing",
         names.size() == 1 ? fmt::format("The model's weights lack {}, which is random.", names.front())
                           : fmt::format("The model's weights lack {} and {} more, which are random.", names.front(),
                                         names.size() - 1),
         "That is usual for a head that workload.model_task has added.");
  }
  return findings;
}

}  // namespace tb
