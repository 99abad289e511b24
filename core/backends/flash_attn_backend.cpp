// The flash-attn package, as the attention implementation of a transformers model.

#include "core/backends/backend.h"

namespace tb {
namespace {

void findFlashAttnNeeds(Requirements& needs) {
  constexpr auto key = keys::attention::implementation;
  if (needs.settings.get(key) != "flash_attention_2") return;
  needs.package(key, "flash_attn", "flash-attn --no-build-isolation");
  needs.gpu(key);
}

std::vector<Move> flashAttnMoves(const MoveRequest& request) {
  if (!request.capabilities.has("flash_attn")) return {};
  return {{"flash-attn",
           {{keys::attention::implementation, "flash_attention_2"}},
           "",
           {{keys::attention::backends, Value::list()}},
           "transformers"}};
}

}  // namespace

Backend flash_attn_backend() {
  return {.findRequirements = findFlashAttnNeeds, .axis = "attention code", .moves = flashAttnMoves};
}

}  // namespace tb
