// CUDA C to machine code, through NVRTC, which is loaded on first use. Threads may compile at once.
#ifndef TUNE_CODEGEN_NVRTC_H
#define TUNE_CODEGEN_NVRTC_H

#include "base/file.h"
#include "target/target.h"

/// What ptxas says that a kernel takes, per thread.
typedef struct {
    const char *name;
    int64_t registers;
    int64_t spill_bytes; // Stored.
    int64_t stack_bytes;
} KernelResources;

typedef struct {
    Bytes cubin;
    const char *ptx;
    const char *log;
    VEC(KernelResources) kernels;
    KernelResources most;       // The largest of each figure over the kernels; it has no name.
    VEC(const char *) warnings; // The log's warnings and its C75xx notes, a line each.
} Image;

typedef struct {
    const char *path;
    int major, minor;
} NvrtcInfo;

/// Looks beside the program, where the build found it, and then asks the dynamic loader.
/// TUNE_ERR_UNAVAILABLE if it is nowhere.
tune_status nvrtc_find(NvrtcInfo *out);

/// TUNE_ERR_COMPILE, with the log as the message, if the source is refused.
tune_status nvrtc_compile(Image *out, Arena *arena, const char *source, const Target *target);
Image image_copy(Arena *arena, const Image *image);

/// The name under which nvrtc_verify's rejections are counted, and what it does.
#define NVRTC_VERIFY_NAME "verify_machine_code"
#define NVRTC_VERIFY_MEANING "rejects spills, a stack frame and wgmma that ptxas had to repair"

/// The filter that follows the compile: TUNE_ERR_REJECTED, with the reason as the message.
tune_status nvrtc_verify(const Image *image);

#endif
