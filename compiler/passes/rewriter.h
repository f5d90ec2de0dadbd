// What the passes share: copying a graph node by node, and knowing which storages a change could be seen through.
#ifndef MATCHSTICK_COMPILER_PASSES_REWRITER_H_
#define MATCHSTICK_COMPILER_PASSES_REWRITER_H_

#include <functional>
#include <set>

#include "compiler/fake/rules.h"
#include "compiler/passes/builder.h"

namespace matchstick::compiler {

// Says what stands for the old node at `position`. It is given that node with arguments that refer to the new graph.
using NodeRewrite = std::function<Argument(Builder& builder, size_t position, Node node)>;

// Nodes are typed afresh as they are copied, so a pass need not work out what its change does to later ones.
TypedGraph Rewrite(const TypedGraph& old, const NodeRewrite& rewrite);
// Adds an old node, perhaps edited. An opaque one keeps its old value unless it is given another.
Argument CopyNode(Builder& builder, Node node, const Facts& facts, const Fake* value = nullptr);

// None for inputs, sizes and opaque nodes.
std::optional<Family> FamilyOf(const TypedGraph& graph, size_t position);
// Storage groups.
std::set<int> GroupsOfOperands(const TypedGraph& graph, size_t position);
std::set<int> GroupsWrittenBy(const TypedGraph& graph, size_t position);
std::set<int> WrittenGroups(const TypedGraph& graph);
std::set<int> GroupsOfInputsAndResults(const TypedGraph& graph);
// Those that outlive the call: the results, and what set_ gives to another tensor.
std::set<int> EscapingGroups(const TypedGraph& graph);
bool Overlap(const std::set<int>& left, const std::set<int>& right);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_PASSES_REWRITER_H_
