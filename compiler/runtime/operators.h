// Calling an op through the dispatcher, with arguments as a graph holds them.
#ifndef MATCHSTICK_COMPILER_RUNTIME_OPERATORS_H_
#define MATCHSTICK_COMPILER_RUNTIME_OPERATORS_H_

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/ivalue.h>

#include <string>
#include <vector>

#include "ir/ir.h"

namespace matchstick::compiler {

// From and to names such as torch.ops.aten.add.Tensor.
c10::OperatorHandle OperatorNamed(const std::string& target);
std::string TargetOf(const c10::OperatorHandle& op);

c10::IValue ValueOfConstant(const Argument& constant);
// Lists are untyped, and a number may stand for a tensor. Several results come as a list.
c10::IValue CallOperator(const c10::OperatorHandle& op, std::vector<c10::IValue> arguments);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_OPERATORS_H_
