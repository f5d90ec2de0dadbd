// Traces a C++ function by running it on fake tensors, and taking each call from the dispatcher.
#ifndef MATCHSTICK_COMPILER_RUNTIME_TRACER_H_
#define MATCHSTICK_COMPILER_RUNTIME_TRACER_H_

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <vector>

#include "compiler/passes/builder.h"

namespace matchstick::compiler {

using Traced = std::function<std::vector<at::Tensor>(const std::vector<c10::IValue>&)>;
// Keeps a value that is no argument, such as a captured weight, and returns the host function that will yield it.
using Keeper = std::function<int(const c10::IValue&)>;

// `inputs` are the nodes for `arguments`, of which only the scalars are read. Returns the results.
std::vector<Argument> Trace(const Traced& function, const std::vector<c10::IValue>& arguments,
                            const std::vector<Argument>& inputs, Builder& builder, const Keeper& keep);
bool IsTracing();

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_TRACER_H_
