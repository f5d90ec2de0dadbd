// What an op without a rule yields, according to LibTorch.
#ifndef MATCHSTICK_COMPILER_RUNTIME_INFERENCE_H_
#define MATCHSTICK_COMPILER_RUNTIME_INFERENCE_H_

#include <ATen/core/dispatch/Dispatcher.h>

#include <vector>

#include "compiler/passes/builder.h"
#include "compiler/runtime/fake_tensor.h"

namespace matchstick::compiler {

// Its meta kernel is tried with symbolic sizes, and then with the present ones, which are guarded on. An op that has no
// meta kernel is run on tensors of zeros. Sizes that depend on data get fresh symbols.
Description Describe(const c10::OperatorHandle& op, const std::vector<c10::IValue>& arguments,
                     const ShapesHandle& shapes);
// A real or meta tensor, without a storage.
FakeTensor LayoutOf(const at::Tensor& tensor, const Shapes& shapes);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_INFERENCE_H_
