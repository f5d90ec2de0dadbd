#include "compiler/passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

Fake Simplified(Fake value, const Shapes& shapes) {
  for (Fake& item : value.items) item = Simplified(std::move(item), shapes);
  for (Expr& size : value.tensor.sizes) size = shapes.Simplify(size);
  for (Expr& stride : value.tensor.strides) stride = shapes.Simplify(stride);
  value.number = shapes.Simplify(value.number);
  return value;
}

}  // namespace

Node Rewriter::Begin(size_t position) {
  Node node = old_.node(position);
  builder_.NameOrigin(old_.facts(position).op, old_.facts(position).origin, node.source);
  RewriteArguments(node, [&](Argument& argument) {
    if (argument.kind == Argument::Kind::kNode) argument = renamed_.at(argument.text);
  });
  return node;
}

Argument Rewriter::Copy(size_t position, Node node, const Fake* value) {
  const Facts& facts = old_.facts(position);
  if (node.target == kSizeTarget) return builder_.Size(facts.value.number);
  if (node.kind != Node::Kind::kInput && !facts.opaque) return builder_.Emit(std::move(node));
  Fake simple = Simplified(value != nullptr ? *value : facts.value, old_.shapes());
  if (facts.opaque) return builder_.EmitOpaque(std::move(node), {std::move(simple), facts.effects}, facts.why);
  return builder_.AddInput(node.name, std::move(simple));
}

TypedGraph Rewriter::Finish() {
  Argument result = old_.graph().result;
  RewriteArguments(result, [&](Argument& argument) {
    if (argument.kind == Argument::Kind::kNode) argument = renamed_.at(argument.text);
  });
  builder_.graph().SetResult(std::move(result));
  return std::move(builder_.graph());
}

std::optional<Family> FamilyOf(const TypedGraph& graph, size_t position) {
  const Rule* rule = graph.facts(position).opaque ? nullptr : FindRule(graph.node(position).target);
  return rule != nullptr ? std::optional(rule->family) : std::nullopt;
}

std::set<int> GroupsOf(const Fake& value) {
  std::set<int> groups;
  for (const auto& storage : StoragesOf(value)) groups.insert(storage->group);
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
