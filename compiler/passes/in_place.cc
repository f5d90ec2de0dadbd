// A functional graph updates part of an input by copying it, writing to the copy, and copying that back.
#include <map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {

TypedGraph WriteInPlace(const TypedGraph& graph) {
  // By group: the nodes that read or write it, and the node that made it.
  std::map<int, std::vector<size_t>> uses;
  std::map<int, size_t> makers;
  for (size_t position = 0; position < graph.size(); ++position) {
    if (FamilyOf(graph, position) == Family::kFree) continue;
    for (const int group : GroupsOf(graph.facts(position).value)) makers.try_emplace(group, position);
    for (const int group : GroupsOfOperands(graph, position)) uses[group].push_back(position);
  }

  const std::set<int> written = WrittenGroups(graph);
  const std::set<int> escaping = EscapingGroups(graph);
  std::set<size_t> dropped;
  for (size_t back = 0; back < graph.size() && !graph.context().reads_storage; ++back) {
    const Node& node = graph.node(back);
    if (FamilyOf(graph, back) != Family::kMutation || OpName(node) != "copy_") continue;
    const FakeTensor target = graph.ValueOf(node.args[0]).tensor;
    const FakeTensor source = graph.ValueOf(node.args[1]).tensor;
    const size_t copy = makers.at(source.storage->group);
    if (FamilyOf(graph, copy) != Family::kCopy || graph.node(copy).args[0] != node.args[0]) continue;
    const auto like_target = [&](const FakeTensor& each) {
      return each.dtype == target.dtype && each.sizes == target.sizes && each.offset == 0 &&
             HasStrides(each, target.strides, graph.shapes());
    };
    const std::vector<size_t>& touches = uses.at(target.storage->group);
    const bool untouched = touches.size() >= 2 && touches.back() == back && touches[touches.size() - 2] == copy &&
                           uses.at(source.storage->group).back() == back;
    if (untouched && like_target(source) && like_target(graph.facts(copy).value.tensor) &&
        written.contains(source.storage->group) && !escaping.contains(source.storage->group) &&
        graph.IsOn("in_place", graph.facts(copy).origin)) {
      dropped.insert({copy, back});
    }
  }
  if (dropped.empty()) return graph;

  return Rewrite(graph, [&](Builder& builder, size_t position, const Node& node) -> Argument {
    return dropped.contains(position) ? node.args[0] : CopyNode(builder, node, graph.facts(position));
  });
}

}  // namespace matchstick::compiler
