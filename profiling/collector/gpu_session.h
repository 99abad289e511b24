#pragma once

/// The process's one use of CUPTI. In a child that was forked after attach(), these do nothing, as CUDA is unusable
/// there.
namespace tb::collector::gpu {

/// Does nothing if already attached. Throws AttachError. See CudaLibraries::load for `insideDriver`.
void attach(bool insideDriver);
/// Decodes all the work that has finished.
void flush();
/// Also happens when the spool's window ends, and at exit.
void finish();

}  // namespace tb::collector::gpu
