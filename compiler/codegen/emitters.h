// A kernel as source text: a C++ function that does a range of items, or a CUDA function.
#ifndef MATCHSTICK_COMPILER_CODEGEN_EMITTERS_H_
#define MATCHSTICK_COMPILER_CODEGEN_EMITTERS_H_

#include "compiler/codegen/cpu/toolchain.h"
#include "compiler/codegen/launch.h"
#include "compiler/loops/kernel.h"
#include "compiler/passes/gate.h"
#include "compiler/symbolic/shapes.h"

namespace matchstick::compiler {

Launch EmitForCpu(const Kernel& kernel, const Shapes& shapes, const Isa& isa, const Gate& gate);
// `reach` has the size of each of its buffers. Indices have 32 bits where a guard can keep them and the box that small.
Launch EmitForCuda(const Kernel& kernel, const Exprs& reach, Shapes& shapes, const Gate& gate);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_EMITTERS_H_
