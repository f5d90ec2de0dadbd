// Runs a plan.
#ifndef MATCHSTICK_COMPILER_RUNTIME_EXECUTOR_H_
#define MATCHSTICK_COMPILER_RUNTIME_EXECUTOR_H_

#include <ATen/core/ivalue.h>

#include <functional>
#include <vector>

#include "compiler/driver/plan.h"

namespace matchstick::compiler {

using HostCall = std::function<c10::IValue(int function, std::vector<c10::IValue> arguments)>;

// `symbols` are as the plan's guards left them. Each input is let go after its last use.
std::vector<c10::IValue> Execute(const Plan& plan, std::vector<c10::IValue> inputs, std::vector<int64_t> symbols,
                                 const HostCall& host);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_EXECUTOR_H_
