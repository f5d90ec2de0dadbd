// Every optional decision of the compiler asks a gate first, so that a bisection can name the exact one.
#ifndef MATCHSTICK_COMPILER_PASSES_GATE_H_
#define MATCHSTICK_COMPILER_PASSES_GATE_H_

#include <functional>
#include <string>

namespace matchstick::compiler {

// Whether to make the decision called `name` at the place called `use`. It is asked only where the answer matters.
using Gate = std::function<bool(const std::string& name, const std::string& use)>;

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_PASSES_GATE_H_
