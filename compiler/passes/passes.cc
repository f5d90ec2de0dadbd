#include "compiler/passes/passes.h"

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {

void VerifyTypedGraph(const TypedGraph& graph) {
  if (const absl::Status status = VerifyGraph(graph.graph()); !status.ok())
    throw InternalError(std::string(status.message()));
  for (size_t position = 0; position < graph.size(); ++position) {
    const Node& node = graph.node(position);
    const Fake& held = graph.facts(position).value;
    if (!FamilyOf(graph, position)) {
      if (graph.facts(position).opaque || node.kind == Node::Kind::kInput || node.target == kSizeTarget) continue;
      throw InternalError(absl::StrCat(node.name, " has no rule, and does not fall back"));
    }
    const Rule& rule = *FindRule(node.target);
    const Fake given = rule.infer(Call(node, rule.signature, graph));
    const bool shares = rule.family == Family::kFree || rule.family == Family::kMutation;
    if (given.kind != held.kind || given.tensor.dtype != held.tensor.dtype ||
        (shares && given.tensor.storage != held.tensor.storage) ||
        !SameSizes(given.tensor.sizes, held.tensor.sizes, graph.shapes()) ||
        (!held.tensor.opaque && !HasStrides(given.tensor, held.tensor.strides, graph.shapes()))) {
      throw InternalError(absl::StrCat(node.name, " is held to be ", ToString(held), ", but is ", ToString(given)));
    }
  }
}

TypedGraph RunPasses(TypedGraph graph, const std::function<void(const std::string&, const TypedGraph&)>& inspect) {
  constexpr auto kPasses = std::to_array<std::pair<const char*, TypedGraph (*)(const TypedGraph&)>>({
      {"layout", [](const TypedGraph& before) { return ChooseLayouts(WidenConvolutions(before)); }},
      {"constant_folding", FoldConstants},
      {"common_subexpressions", MergeCommonSubexpressions},
      {"dead_code", RemoveDeadCode},
      {"in_place", WriteInPlace},
      {"libraries", [](const TypedGraph& before) { return ChooseLibraries(FuseGpuEpilogues(before)); }},
  });
  inspect("decomposition", graph);
  for (const auto& [name, pass] : kPasses) {
    graph = pass(graph);
    inspect(name, graph);
  }
  return graph;
}

}  // namespace matchstick::compiler
