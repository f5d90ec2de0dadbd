#include "minifier/case/variables.h"

#include <algorithm>
#include <string>

namespace matchstick {
namespace {

using NameParts = std::initializer_list<std::string_view>;

bool IsCompilersVariable(std::string_view name) {
  const NameParts starts = {
      "TORCHINDUCTOR_", "TORCHDYNAMO_", "ATEN_",
      // What PyTorch and NVIDIA's libraries read on a GPU.
      "CUDA_LAUNCH_BLOCKING", "CUBLAS_WORKSPACE_CONFIG", "CUBLASLT_WORKSPACE_SIZE", "NVIDIA_TF32_OVERRIDE",
      "TORCH_ALLOW_TF32_", "TORCH_BLAS_", "TORCH_CUDNN_", "TORCH_LINALG_", "PYTORCH_NO_CUDA_MEMORY_CACHING",
      // What Triton does.
      "TRITON_", "DISABLE_LLVM_OPT", "DISABLE_MMA_", "DISABLE_PTXAS_OPT", "PTXAS_OPTIONS", "ALLOW_LHS_TMEM_"};
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); }) ||
         (name.starts_with("PYTORCH_") && name.ends_with("_ALLOC_CONF"));
}

// A part matches whole words: INDIRECT is no DIR, and DYNAMIC_THREADS is not COMPILE_THREADS.
bool HasWord(std::string_view name, NameParts words) {
  const std::string padded = "_" + std::string(name) + "_";
  return std::ranges::any_of(
      words, [&](std::string_view word) { return padded.find("_" + std::string(word) + "_") != std::string::npos; });
}

bool DescribesMachine(std::string_view name) {
  return HasWord(name, {"DIR", "PATH", "HOME", "COMPILE_THREADS", "VEC_ISA_OK"});
}

}  // namespace

bool IsRecordedVariable(std::string_view name) {
  const bool secret = std::ranges::any_of(NameParts{"TOKEN", "KEY", "SECRET", "PASSWORD", "REDIS"},
                                          [&](std::string_view part) { return name.find(part) != name.npos; });
  const bool incidental = HasWord(name, {"REPRO", "VERBOSE"}) || name == "TORCHDYNAMO_DISABLE";
  return name == "CXX" || (IsCompilersVariable(name) && !DescribesMachine(name) && !secret && !incidental);
}

bool IsInheritedVariable(std::string_view name) {
  // That one tells our own comparison what to leave out.
  return !IsCompilersVariable(name) || DescribesMachine(name) || name == "TORCHDYNAMO_REPRO_IGNORE_NON_FP";
}

}  // namespace matchstick
