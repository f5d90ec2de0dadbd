#include "compiler/passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "ir/graph.h"

namespace matchstick::compiler {

TypedGraph Rewrite(const TypedGraph& old, const NodeRewrite& rewrite) {
  Builder builder(old.context());
  std::unordered_map<std::string, Argument> renamed;
  const auto in_new_graph = [&](auto user) {
    RewriteArguments(user, [&](Argument& argument) {
      if (argument.kind == Argument::Kind::kNode) argument = renamed.at(argument.text);
    });
    return user;
  };
  for (size_t position = 0; position < old.size(); ++position) {
    const Node& node = old.node(position);
    builder.NameOrigin(old.facts(position).op, old.facts(position).origin, node.source);
    renamed[node.name] = rewrite(builder, position, in_new_graph(node));
  }
  builder.graph().SetResult(in_new_graph(old.graph().result));
  return std::move(builder.graph());
}

Argument CopyNode(Builder& builder, Node node, const Facts& facts, const Fake* value) {
  if (node.target == kSizeTarget) return builder.Size(facts.value.number);
  if (node.kind != Node::Kind::kInput && !facts.opaque) return builder.Emit(std::move(node));
  Fake simple = Simplified(value != nullptr ? *value : facts.value, builder.graph().shapes());
  if (facts.opaque) return builder.EmitOpaque(std::move(node), {std::move(simple), facts.effects}, facts.why);
  return builder.AddInput(node.name, std::move(simple));
}

std::optional<Family> FamilyOf(const TypedGraph& graph, size_t position) {
  const Rule* rule = graph.facts(position).opaque ? nullptr : FindRule(graph.node(position).target);
  return rule != nullptr ? std::optional(rule->family) : std::nullopt;
}

std::set<int> GroupsOfOperands(const TypedGraph& graph, size_t position) {
  std::set<int> groups;
  for (const std::string& name : Operands(graph.node(position)))
    groups.merge(GroupsOf(graph.facts(graph.PositionOf(name)).value));
  return groups;
}

std::set<int> GroupsWrittenBy(const TypedGraph& graph, size_t position) {
  if (FamilyOf(graph, position) == Family::kMutation) return GroupsOf(graph.facts(position).value);
  std::set<int> groups;
  for (const int written : graph.facts(position).effects.writes)
    groups.merge(GroupsOf(graph.ValueOf(graph.node(position).args[written])));
  return groups;
}

std::set<int> WrittenGroups(const TypedGraph& graph) {
  std::set<int> groups;
  for (size_t position = 0; position < graph.size(); ++position) groups.merge(GroupsWrittenBy(graph, position));
  return groups;
}

std::set<int> GroupsOfInputsAndResults(const TypedGraph& graph) {
  std::set<int> groups = GroupsOf(graph.ValueOf(graph.graph().result));
  for (const Node* input : Inputs(graph.graph()))
    groups.merge(GroupsOf(graph.ValueOf(Argument::Reference(input->name))));
  return groups;
}

std::set<int> EscapingGroups(const TypedGraph& graph) {
  std::set<int> groups = GroupsOf(graph.ValueOf(graph.graph().result));
  for (const Node& node : graph.graph().nodes) {
    if (ShortName(node.target).starts_with("set_.")) groups.merge(GroupsOf(graph.ValueOf(Argument::Tuple(node.args))));
  }
  return groups;
}

bool Overlap(const std::set<int>& left, const std::set<int>& right) {
  if (left.size() > right.size()) return Overlap(right, left);
  return std::ranges::any_of(left, [&](int group) { return right.contains(group); });
}

}  // namespace matchstick::compiler
