// The front door for graphs that PyTorch has traced. Each node comes with what PyTorch's own fake tensors made of it,
// which stands in where there is no rule. python/matchstick/backend/declaring.py writes the JSON.
#ifndef MATCHSTICK_COMPILER_DRIVER_DECLARED_GRAPH_H_
#define MATCHSTICK_COMPILER_DRIVER_DECLARED_GRAPH_H_

#include <functional>
#include <string>

#include "compiler/driver/function.h"

namespace matchstick::compiler {

std::function<Tracing()> ReadDeclaredGraph(const std::string& json);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_DECLARED_GRAPH_H_
