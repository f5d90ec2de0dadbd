// Building CUDA kernels with NVRTC, which wants no GPU, and running them through the driver. Each library is loaded
// when it is first needed, and $MATCHSTICK_CUDA_DRIVER names another than libcuda. Failures are SetupError.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CUDA_TOOLCHAIN_H_
#define MATCHSTICK_COMPILER_CODEGEN_CUDA_TOOLCHAIN_H_

#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/launch.h"

namespace matchstick::compiler {

struct CudaModule {
  std::vector<std::string> kernels;
  std::string source;  // A file that builds on its own.
  // A cubin. For a GPU that is newer than NVRTC it is PTX, which the driver builds as it loads it.
  std::string image;
  bool is_ptx = false;
  std::string log;  // What ptxas says of each kernel's registers and spills.
};

std::string CudaFile(const std::vector<const Launch*>& kernels);

// For an architecture such as 90, from the cache where they are there.
std::vector<CudaModule> BuildCudaModules(const std::vector<const Launch*>& kernels, int architecture);

// Names a copy of NVRTC to try if the process has none loaded. It is for the front door, which knows where torch's is.
void SuggestNvrtc(const std::string& path);

// Sets each one's function, building for its device's architecture.
void LoadCudaKernels(const std::vector<Launch*>& launches);
// Only queues the kernel, so it may be captured in a CUDA graph.
void LaunchOnGpu(const Launch& launch, int64_t blocks, std::span<void* const> buffers, std::span<const int64_t> sizes,
                 void* stream);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CUDA_TOOLCHAIN_H_
