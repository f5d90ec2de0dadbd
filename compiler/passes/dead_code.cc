#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {

TypedGraph RemoveDeadCode(const TypedGraph& graph) {
  std::vector<bool> live(graph.size());
  for (const std::string& name : Outputs(graph.graph())) live[graph.PositionOf(name)] = true;
  // A write matters if its storage is an input's, or is reached by a node that is still to come.
  std::set<int> reached = GroupsOfInputsAndResults(graph);
  for (size_t position = graph.size(); position-- > 0;) {
    const Node& node = graph.node(position);
    const Facts& facts = graph.facts(position);
    const bool costs = facts.opaque || FamilyOf(graph, position).value_or(Family::kFree) != Family::kFree;
    live[position] = live[position] || node.kind == Node::Kind::kInput || facts.effects.ordered ||
                     Overlap(GroupsWrittenBy(graph, position), reached) ||
                     (costs && !graph.IsOn("dead_code", facts.origin));
    if (!live[position]) continue;
    for (const std::string& name : Operands(node)) live[graph.PositionOf(name)] = true;
    if (costs) reached.merge(GroupsOfOperands(graph, position));
  }
  return Rewrite(graph, [&](Builder& builder, size_t position, const Node& node) -> Argument {
    return live[position] ? CopyNode(builder, node, graph.facts(position)) : Argument();
  });
}

}  // namespace matchstick::compiler
