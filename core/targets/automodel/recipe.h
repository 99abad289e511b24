#pragma once

#include <string>

#include "core/targets/plan.h"

namespace tb::automodel {

/// Automodel types every text again: it puts in variables, and then reads a Python literal if it can. Variables that
/// are unset and have no default are added to `unset`, and left as they are written.
Value retype(const Value& written, Words& unset);

/// What to write so that Automodel ends up with this very value.
Value spellFor(const Value& value, Dialect dialect);

/// A recipe's values as Automodel sees them, and what its strategy does with the ways to compile.
class Recipe {
 public:
  enum class Compiling {
    WholeModel,  // by the compile section
    PerLayer,    // by layerSwitch(); the section is ignored
    Never,       // under pipelining
  };

  explicit Recipe(const JobView& job) : job_(job) {}

  /// By a dotted path; null if absent.
  Value operator[](std::string_view path) const;
  bool has(std::string_view path) const { return job_.root.findPath(pathOf(path)) != nullptr; }

  /// "fsdp2", "ddp" or "megatron_fsdp", or whatever else is written.
  std::string strategy() const;
  bool isSpeculative() const { return has("recipe_args"); }
  Compiling compiling() const;
  const char* layerSwitch() const;
  bool compilesLayers() const;
  /// Only some recipes read these keys. One that is not named is taken to.
  bool readsAutocast() const;
  bool readsSdpaMethod() const;

 private:
  std::string className() const;

  const JobView& job_;
};

// The parts of the target.

void readCompile(const Recipe& recipe, const JobView& job, Reading& reading);
void readModel(const Recipe& recipe, Reading& reading);

void planCompile(Plan& plan);
void planPrecision(Plan& plan);
void planAttention(Plan& plan);
void planGraphs(Plan& plan);

}  // namespace tb::automodel
