/* The collector's C ABI. Later releases add functions, and never change or remove one. docs/api.md has an
 * example.
 *
 * A process records once: start, attach_gpu, begin, stop, in that order. Any thread may make the calls, but not two at
 * a time. NVTX ranges arrive if NVTX_INJECTION64_PATH names this library before the program's first NVTX call. */
#ifndef TUNEBENCH_COLLECTOR_H
#define TUNEBENCH_COLLECTOR_H

#ifdef __cplusplus
extern "C" {
#endif

/* Grows by one with each release that adds a function. */
int tunebench_collector_abi(void);

/* Those that give an int give 0 for success. Otherwise this has the cause and the remedy, until the calling thread's
 * next failure. */
const char* tunebench_collector_error(void);

/* Chooses the existing folder in which each process keeps a file. Nothing is recorded until `begin`. */
int tunebench_collector_start(const char* folder);
/* Turns CUPTI on. Call it before CUDA graphs are captured, and never in a process that runs torch.profiler. */
int tunebench_collector_attach_gpu(void);
void tunebench_collector_begin(void);
/* Synchronise the device first: work that has not finished has no time. */
void tunebench_collector_stop(void);

/* Whether any NVTX user in this process has found the library: a wrong path fails silently. */
int tunebench_collector_has_nvtx(void);

/* Writes the folder's files, finished or not, as one uncompressed Chrome trace. It needs none of the calls above. */
int tunebench_collector_export(const char* folder, const char* trace_file);

#ifdef __cplusplus
}
#endif

#endif
