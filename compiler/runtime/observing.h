// Real arguments and global modes, as guards read them.
#ifndef MATCHSTICK_COMPILER_RUNTIME_OBSERVING_H_
#define MATCHSTICK_COMPILER_RUNTIME_OBSERVING_H_

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <vector>

#include "compiler/guards/guards.h"

namespace matchstick::compiler {

Device DeviceOf(c10::Device device);
c10::Device TorchDevice(const Device& device);
// Whether its strides and bytes alone give its values.
bool IsPlain(const at::Tensor& tensor);

// The result points into the values. With `traces`, all that tracing a C++ function may depend on is guarded on too:
// floats, bools, and the modes of autograd and autocast.
Arguments Observe(const std::vector<c10::IValue>& values, bool traces);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_OBSERVING_H_
