#pragma once

#include <string>

#include "core/targets/export_plan.h"

namespace tb::automodel {

inline constexpr int kMinRecompileLimit = 256;

/// Parses strings a second time, as Automodel does: expands variables, then reads a Python literal if there is one.
/// Variables that are unset and have no default are added to `unset`, and left unexpanded.
Value retype(const Value& written, Words& unset);

/// The inverse of retype(): what to write so that Automodel reads exactly this value.
Value spellFor(const Value& value, Dialect dialect);

/// A recipe's values as Automodel sees them, and how it compiles under its distributed strategy.
class Recipe {
 public:
  enum class Compiling {
    WholeModel,  // by the compile section
    PerLayer,    // by layerSwitch(); the section is ignored
    Never,       // under pipelining
  };

  explicit Recipe(const JobView& job) : job_(job) {}

  /// The value at a dotted path, after retype(); null if it is absent, or needs a variable that is unset.
  Value operator[](std::string_view path) const;
  bool has(std::string_view path) const { return job_.root.findPath(pathOf(path)) != nullptr; }

  /// The distributed strategy: "fsdp2" (the default), "ddp", "megatron_fsdp", or an unknown name as written.
  std::string strategy() const;
  bool isSpeculative() const { return has("recipe_args"); }
  Compiling compiling() const;
  const char* layerSwitch() const;
  bool compilesLayers() const;
  /// Whether the recipe's class reads autocast_dtype, or sdpa_method. A fragment of a recipe is assumed to read both.
  bool readsAutocast() const;
  bool readsSdpaMethod() const;

  /// The recipe's class as the file names it; empty if it does not.
  std::string className() const;
  /// Whether this is only some sections, to be merged into a recipe.
  bool isFragment() const;

 private:
  const JobView& job_;
};

// The target's readers and planners.

void readCompile(const Recipe& recipe, const JobView& job, JobReading& reading);
void readModel(const Recipe& recipe, JobReading& reading);
/// Reads what is trained, with what, and on which batches, and lists what cannot be measured.
void readWorkload(const Recipe& recipe, const JobView& job, JobReading& reading);

void planCompile(ExportPlan& plan);
void planPrecision(ExportPlan& plan);
void planAttention(ExportPlan& plan);
void planCheckpointing(ExportPlan& plan);
void planGraphs(ExportPlan& plan);

}  // namespace tb::automodel
