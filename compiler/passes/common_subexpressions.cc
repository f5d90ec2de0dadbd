#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// Equal for two nodes that yield the same. `writes` counts how often each storage group has been written so far.
std::string MeaningOf(const Node& node, const TypedGraph& graph, absl::flat_hash_map<int, int>& writes) {
  std::string key = node.target;
  for (const Keyword& keyword : node.kwargs) absl::StrAppend(&key, " ", keyword.name);
  VisitArguments(node, [&](const Argument& argument) {
    const Fake value =
        argument.items.empty() && (node.target != "operator.getitem" || argument.kind == Argument::Kind::kInt)
            ? graph.ValueOf(argument)
            : Fake();
    absl::StrAppend(&key, ",", argument.items.size(), " ",
                    value.kind == Fake::Kind::kInt ? ToString(value.number) : argument.text);
    for (const int group : GroupsOf(value)) absl::StrAppend(&key, "@", writes[group]);
  });
  return key;
}

}  // namespace

TypedGraph MergeCommonSubexpressions(const TypedGraph& graph) {
  const std::set<int> written = WrittenGroups(graph);
  const std::set<int> returned = EscapingGroups(graph);
  absl::flat_hash_map<std::string, Argument> seen;
  absl::flat_hash_map<int, int> writes;
  return Rewrite(graph, [&](Builder& builder, size_t position, const Node& node) -> Argument {
    const TypedGraph& merged = builder.graph();
    const std::optional<Family> family = FamilyOf(graph, position);
    const std::set<int> groups = GroupsOf(graph.facts(position).value);
    // A new tensor that is written to must stay its own. So must a result, but later nodes may still read it.
    const bool shareable =
        family == Family::kFree || (family && family != Family::kMutation && !Overlap(groups, written));
    const bool replaceable = family == Family::kFree || !Overlap(groups, returned);
    const std::string key = shareable ? MeaningOf(node, merged, writes) : "";
    const auto found = seen.find(key);
    if (found != seen.end() && replaceable &&
        (family == Family::kFree || graph.IsOn("common_subexpression", graph.facts(position).origin))) {
      return found->second;
    }
    const size_t before = merged.size();
    Argument result = CopyNode(builder, node, graph.facts(position));
    if (shareable) seen.try_emplace(key, result);
    if (merged.size() > before) {
      for (const int group : GroupsWrittenBy(merged, before)) ++writes[group];
    }
    return result;
  });
}

}  // namespace matchstick::compiler
