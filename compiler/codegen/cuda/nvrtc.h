// Building CUDA kernels with NVRTC, which is loaded when it is first needed and wants no GPU.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CUDA_NVRTC_H_
#define MATCHSTICK_COMPILER_CODEGEN_CUDA_NVRTC_H_

#include <string>
#include <vector>

#include "compiler/codegen/launch.h"

namespace matchstick::compiler {

struct CudaModule {
  std::vector<std::string> kernels;
  std::string source;  // A file that builds on its own.
  std::string cubin;
  std::string log;  // What ptxas says of each kernel's registers and spills.
};

std::string CudaFile(const std::vector<const Launch*>& kernels);

// For an architecture such as 90, from the cache where they are there. Throws SetupError.
std::vector<CudaModule> BuildCudaModules(const std::vector<const Launch*>& kernels, int architecture);

// Names a copy of NVRTC to try if the process has none loaded. It is for the front door, which knows where torch's is.
void SuggestNvrtc(const std::string& path);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CUDA_NVRTC_H_
