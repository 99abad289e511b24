#include "core/trace/analysis/distinct_names.h"

#include <map>
#include <unordered_map>

#include "core/base/text.h"

namespace tb {
namespace {

std::string elementTypeOf(std::string_view kernel) {
  constexpr std::pair<std::string_view, const char*> kTypes[] = {
      {"BFloat16", "bf16"}, {"bfloat16", "bf16"}, {"Half", "fp16"},  {"half", "fp16"},
      {"<float", "fp32"},   {"<double", "fp64"},  {"<long", "int64"}};
  const auto* type = std::ranges::find_if(kTypes, [&](const auto& one) { return contains(kernel, one.first); });
  return type != std::end(kTypes) ? type->second : "";
}

/// The words and numbers of a name, without namespaces. Tensile's names are one word, so they part at underscores.
Words wordsOfKernel(const std::string& name) {
  const std::string text = demangled(name);
  Words words(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || (text[at] == '_' && !name.starts_with("Cijk_"))) {
      words.back() += text[at];
    } else if (text.compare(at, 2, "::") == 0) {
      words.back().clear();
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

class NameSplitter {
 public:
  NameSplitter(const std::vector<Total>& kernels, Words& names) : kernels_(kernels), names_(names) {}

  /// Tells apart kernels with one name: by type, then twice by the first word that differs, and at last by number.
  void split(const std::vector<std::size_t>& group, int round = 0) {
    constexpr int kRounds = 3;
    if (group.size() < 2) return;
    Words marks;
    if (round == 0) {
      for (const std::size_t index : group) marks.push_back(elementTypeOf(kernels_[index].name));
    } else if (round < kRounds) {
      marks = firstDifferences(group);
    } else {
      for (std::size_t number = 1; number <= group.size(); ++number) marks.push_back("#" + std::to_string(number));
    }
    std::map<std::string, std::vector<std::size_t>> parts;
    for (std::size_t at = 0; at < group.size(); ++at) parts[marks[at]].push_back(group[at]);
    for (const auto& [mark, part] : parts) {
      if (parts.size() > 1 && !mark.empty()) {
        for (const std::size_t index : part) names_[index].append(" · ").append(mark);
      }
      split(part, round + 1);
    }
  }

 private:
  Words firstDifferences(const std::vector<std::size_t>& group) const {
    std::vector<Words> words;
    words.reserve(group.size());
    for (const std::size_t index : group) words.push_back(wordsOfKernel(kernels_[index].name));
    std::size_t same = words.front().size();
    for (const Words& other : words)
      same = std::min(same, static_cast<std::size_t>(std::ranges::mismatch(other, words.front()).in1 - other.begin()));
    Words marks;
    for (const Words& own : words) marks.push_back(same < own.size() ? elided(own[same], 32) : "");
    return marks;
  }

  const std::vector<Total>& kernels_;
  Words& names_;
};

}  // namespace

Words distinctShortNames(const std::vector<Total>& kernels) {
  Words names;
  std::unordered_map<std::string_view, std::vector<std::size_t>> groups;
  for (const Total& kernel : kernels) {
    groups[kernel.shortName].push_back(names.size());
    names.push_back(kernel.shortName);
  }
  NameSplitter splitter(kernels, names);
  for (const auto& [name, group] : groups) splitter.split(group);
  return names;
}

}  // namespace tb
