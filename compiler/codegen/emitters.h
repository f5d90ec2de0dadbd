// A kernel as source text: a C++ function that does a range of items, or a CUDA function.
#ifndef MATCHSTICK_COMPILER_CODEGEN_EMITTERS_H_
#define MATCHSTICK_COMPILER_CODEGEN_EMITTERS_H_

#include "compiler/codegen/launch.h"
#include "compiler/fake/typed_graph.h"
#include "compiler/loops/kernel.h"

namespace matchstick::compiler {

Launch EmitForCpu(const Kernel& kernel, const Context& context);
// `reach` has the size of each of its buffers. Indices have 32 bits where a guard can keep them and the box that small.
Launch EmitForCuda(const Kernel& kernel, const Exprs& reach, Context& context);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_EMITTERS_H_
