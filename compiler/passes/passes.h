// The passes over a typed graph. Each keeps the values, the aliasing of the results and every effect.
#ifndef MATCHSTICK_COMPILER_PASSES_PASSES_H_
#define MATCHSTICK_COMPILER_PASSES_PASSES_H_

#include <functional>
#include <string>

#include "compiler/fake/typed_graph.h"

namespace matchstick::compiler {

// The calls that the passes make. A routine's arguments are a list of its arrays and a list of its numbers.
inline constexpr const char* kMultiplyTarget = "matchstick.multiply";
inline constexpr const char* kAttendTarget = "matchstick.attend";
inline constexpr const char* kAttendBackwardTarget = "matchstick.attend_backward";
inline constexpr const char* kConvolveApartTarget = "matchstick.convolve_apart";
inline constexpr const char* kOrderTarget = "matchstick.order";
inline constexpr const char* kOneDnnTarget = "torch.ops.mkldnn._linear_pointwise.default";

// What kOrderTarget does with equal keys: they keep their order, or fall as in eager's sort, or as in its top-k,
// sorted or not.
enum class Ordering { kStable, kUnstable, kTop, kLooseTop };

// Does convolutions of narrow floats in float32, on a CPU whose libraries have nothing faster for those.
TypedGraph WidenConvolutions(const TypedGraph& graph);
// Gives convolutions channels-last tensors, which their libraries run without reordering.
TypedGraph ChooseLayouts(const TypedGraph& graph);
// Works out constant sizes, and drops copies and arithmetic that change nothing.
TypedGraph FoldConstants(const TypedGraph& graph);
TypedGraph MergeCommonSubexpressions(const TypedGraph& graph);
TypedGraph RemoveDeadCode(const TypedGraph& graph);

// Writes straight to an input where the graph writes to a copy of it and then copies that back.
TypedGraph WriteInPlace(const TypedGraph& graph);
// Gives each matrix product, convolution and attention on a CPU to whichever is fastest there: a routine, or a library.
TypedGraph ChooseLibraries(const TypedGraph& graph);
// On a GPU, gives a linear layer and its GELU to cuBLASLt as one call.
TypedGraph FuseGpuEpilogues(const TypedGraph& graph);

// Throws InternalError unless the graph is well formed and each value is what its rule gives.
void VerifyTypedGraph(const TypedGraph& graph);

// Runs them all, and shows each one's graph to `inspect`.
TypedGraph RunPasses(TypedGraph graph, const std::function<void(const std::string& pass, const TypedGraph&)>& inspect);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_PASSES_PASSES_H_
