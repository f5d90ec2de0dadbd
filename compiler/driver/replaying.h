// Whether a graph's launches can be recorded once, as a CUDA graph, and then replayed.
#ifndef MATCHSTICK_COMPILER_DRIVER_REPLAYING_H_
#define MATCHSTICK_COMPILER_DRIVER_REPLAYING_H_

#include <string>

#include "compiler/fake/typed_graph.h"

namespace matchstick::compiler {

// Empty if they can. Otherwise it names the input or the op that stands in the way.
std::string WhyNotReplayed(const TypedGraph& graph);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_REPLAYING_H_
