#pragma once

#include "core/targets/export_plan.h"

namespace tb {

/// The arguments with which a job calls torch.compile, as Python values.
struct CompileCall {
  Path section;  // path of the mapping that holds the arguments
  Value backend;
  Value mode;
  Value options;
  Value fullgraph;
  Value dynamic;

  static CompileCall from(const Value& mapping, Path section);

  bool onInductor() const { return backend.isNull() || backend.text() == "inductor"; }
  bool hasMode() const;
  Path pathOf(const char* key) const;

  /// Reports what torch.compile rejects or ignores, in torch's order. The caller checks for a mode beside options.
  void check(const Capabilities& capabilities, JobReading& reading) const;
  void adoptInto(JobReading& reading) const;
};

/// Writes the keys `mode` and `options` so that at most one is non-null, as torch.compile requires.
void planModeOrOptions(ExportPlan& plan, const Path& section);

}  // namespace tb
