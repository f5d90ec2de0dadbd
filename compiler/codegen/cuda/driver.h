// The CUDA driver, which is loaded when it is first needed. $MATCHSTICK_CUDA_DRIVER names another library than libcuda.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CUDA_DRIVER_H_
#define MATCHSTICK_COMPILER_CODEGEN_CUDA_DRIVER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/codegen/launch.h"

namespace matchstick::compiler {

// All throw SetupError.

// Sets each one's function, building for its device's architecture.
void LoadCudaKernels(const std::vector<Launch*>& launches);
// Only queues the kernel, so it may be captured in a CUDA graph.
void LaunchOnGpu(const Launch& launch, int64_t blocks, std::span<void* const> buffers, std::span<const int64_t> sizes,
                 void* stream);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CUDA_DRIVER_H_
