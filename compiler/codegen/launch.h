// A kernel as the runtime sees it.
#ifndef MATCHSTICK_COMPILER_CODEGEN_LAUNCH_H_
#define MATCHSTICK_COMPILER_CODEGEN_LAUNCH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/fake/dtype.h"
#include "compiler/symbolic/expr.h"

namespace matchstick::compiler {

// Does the items in [begin, end). `errors` has three elements: a KernelError, and a bad index with its size.
using CpuFunction = void (*)(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end, int64_t* errors);

struct Launch {
  std::string name;
  std::string source;        // Without the prelude.
  std::vector<int> buffers;  // Its pointer arguments, in order.
  Exprs sizes;               // And its integer ones.
  Expr items;                // What is shared out: among a CPU's threads, or as a GPU's blocks.
  Device device;
  bool on_gpu = false;
  Expr work;                 // On a CPU: roughly its instructions.
  int threads = 0;           // On a GPU: those of a block.
  bool narrow = false;       // On a GPU: its integers have 32 bits.
  void* function = nullptr;  // A CpuFunction or a CUfunction, once it is loaded.
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_LAUNCH_H_
