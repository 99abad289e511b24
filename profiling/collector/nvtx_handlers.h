#pragma once

namespace tb::collector {

/// Points one shared object's NVTX calls at the spool. `getExportTable` is what NVTX passes to an injected library.
bool installNvtxHandlers(const void* (*getExportTable)(unsigned));

}  // namespace tb::collector
