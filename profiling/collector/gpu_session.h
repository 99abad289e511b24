#pragma once

/// The process's single CUPTI session. These functions do nothing in a child forked after attach(), where CUDA is
/// unusable.
namespace tb::collector::gpu {

/// Starts CUPTI tracing, unless already attached. Throws AttachError. See CudaLibraries::load for `insideDriver`.
void attach(bool insideDriver);
/// Decodes all the work that has finished.
void flush();
/// Ends GPU tracing. This also happens when the recording window ends, and at exit.
void finish();

}  // namespace tb::collector::gpu
