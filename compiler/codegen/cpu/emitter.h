// A kernel as a C++ function that does a range of items.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CPU_EMITTER_H_
#define MATCHSTICK_COMPILER_CODEGEN_CPU_EMITTER_H_

#include "compiler/codegen/cpu/toolchain.h"
#include "compiler/codegen/launch.h"
#include "compiler/loops/kernel.h"
#include "compiler/passes/gate.h"
#include "compiler/symbolic/shapes.h"

namespace matchstick::compiler {

Launch EmitForCpu(const Kernel& kernel, const Shapes& shapes, const Isa& isa, const Gate& gate);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CPU_EMITTER_H_
