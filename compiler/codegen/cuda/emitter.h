// A kernel as a CUDA function.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CUDA_EMITTER_H_
#define MATCHSTICK_COMPILER_CODEGEN_CUDA_EMITTER_H_

#include "compiler/codegen/launch.h"
#include "compiler/loops/kernel.h"
#include "compiler/passes/gate.h"
#include "compiler/symbolic/shapes.h"

namespace matchstick::compiler {

// `reach` has the size of each of its buffers. Indices have 32 bits where a guard can keep them and the box that small.
Launch EmitForCuda(const Kernel& kernel, const Exprs& reach, Shapes& shapes, const Gate& gate);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CUDA_EMITTER_H_
