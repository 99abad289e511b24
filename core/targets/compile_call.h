#pragma once

#include "core/targets/plan.h"

namespace tb {

/// The arguments with which a job calls torch.compile, as Python values.
struct CompileCall {
  Path section;  // of the mapping that holds them
  Value backend;
  Value mode;
  Value options;
  Value fullgraph;
  Value dynamic;

  static CompileCall from(const Value& mapping, Path section);

  bool onInductor() const { return backend.isNull() || backend.text() == "inductor"; }
  bool hasMode() const;
  Path pathOf(const char* key) const;

  /// What torch refuses or ignores, in its order. Whether a mode may stand beside options is for the caller to say.
  void check(const Capabilities& capabilities, Reading& reading) const;
  void adoptInto(Reading& reading) const;
};

/// Writes the keys `mode` and `options` so that at most one is other than null.
void planModeOrOptions(Plan& plan, const Path& section);

}  // namespace tb
