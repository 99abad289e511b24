#include "core/search/trace_leads.h"

#include "core/base/text.h"
#include "core/document/scalar.h"

namespace tb {

std::vector<const Axis*> byPromise(const std::vector<Axis>& space, const std::vector<TraceFinding>& findings) {
  constexpr std::pair<std::string_view, std::string_view> kAnswers[] = {{"data_loading", "data"},
                                                                        {"host_copies", "pinning"},
                                                                        {"float32_products", "precision"},
                                                                        {"attention_below_peak", "attention"},
                                                                        {"layout_conversions", "memory format"},
                                                                        {"convolution_below_peak", "convolutions"},
                                                                        {"unfused_optimizer", "optimizer"},
                                                                        {"launch_overhead", "execution"},
                                                                        {"framework_overhead", "execution"},
                                                                        {"unfused_kernels", "execution"}};
  const auto gainOf = [&](const Axis* axis) {
    double most = 0;
    for (const auto& [code, answer] : kAnswers) {
      const auto finding = std::ranges::find(findings, code, &TraceFinding::code);
      if (answer == axis->name && finding != findings.end()) most = std::max(most, finding->gain);
    }
    return most;
  };
  std::vector<const Axis*> axes;
  axes.reserve(space.size());
  for (const Axis& axis : space) axes.push_back(&axis);
  std::ranges::stable_sort(axes, std::greater(), gainOf);
  return axes;
}

Settings withFindingsSetting(Settings settings, std::string_view setting) {
  const std::size_t colon = setting.find(": ");
  if (colon == std::string_view::npos) return settings;
  const std::string key(setting.substr(0, colon));
  const std::string_view text = setting.substr(colon + 2);
  if (text.starts_with('[')) {
    Words items = split(text.substr(1, text.size() - 2), ',');
    for (std::string& item : items) item = std::string(trimmed(item));
    settings.setAt(key, items);
  } else {
    settings.setAt(key, typeScalar(text));
  }
  if (key.starts_with("compile.")) settings.set(keys::compile::enabled, true);
  return settings;
}

}  // namespace tb
