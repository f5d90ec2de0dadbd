// The instruction set, the C++ compiler, and loading what it builds.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CPU_TOOLCHAIN_H_
#define MATCHSTICK_COMPILER_CODEGEN_CPU_TOOLCHAIN_H_

#include <string>
#include <vector>

#include "compiler/codegen/launch.h"

namespace matchstick::compiler {

struct Isa {
  int bytes;  // Of a vector.
  std::vector<std::string> flags;
  bool multiplies_bfloat16 = false;
};

// The best that the machine has, unless ATEN_CPU_CAPABILITY holds PyTorch to less.
const Isa& ChooseIsa();
// The symbol of a math function's vector form in the C library, or "" if it has none.
std::string VectorSymbol(const std::string& function, DType dtype, int lanes, size_t operands);

// A file that builds on its own.
std::string CpuFile(const std::vector<const Launch*>& kernels);
// Sets each one's function, building those that are not in the cache. Throws SetupError.
void LoadCpuKernels(const std::vector<Launch*>& launches);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CPU_TOOLCHAIN_H_
