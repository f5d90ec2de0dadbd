// On a GPU, a linear layer and its GELU are one call of cuBLASLt, which LibTorch makes for _addmm_activation.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// Whether LibTorch gives it to cuBLASLt with its bias, rather than running the activation afterwards.
bool IsLinearLayer(const TypedGraph& graph, size_t position) {
  const Node& node = graph.node(position);
  if (ShortName(node.target) != "addmm.default" || graph.facts(position).opaque) return false;
  const Call call(node, FindRule(node.target)->signature, graph);
  const FakeTensor bias = call.Tensor("self");
  const FakeTensor& result = graph.facts(position).value.tensor;
  return result.device.kind == Device::Kind::kCuda && IsFloating(result.dtype) && bias.dtype == result.dtype &&
         bias.sizes == Exprs{result.sizes[1]} && IsContiguous(bias, graph.shapes()) && result.numel() != 0 &&
         call.Tensor("mat1").numel() != 0 && call.Raw("beta") == Argument::Int(1);
}

// cuBLASLt's GELU is the one with tanh. Its ReLU is left alone: that is a maximum, which need not pass on a NaN.
bool IsTanhGelu(const TypedGraph& graph, size_t position) {
  const Node& node = graph.node(position);
  return !graph.facts(position).opaque && ShortName(node.target) == "gelu.default" && node.args.back().text == "tanh";
}

}  // namespace

TypedGraph FuseGpuEpilogues(const TypedGraph& graph) {
  std::map<std::string, int> uses;
  for (const std::string& name : Outputs(graph.graph())) ++uses[name];
  for (const Node& node : graph.graph().nodes) {
    for (const std::string& name : Operands(node)) ++uses[name];
  }
  std::set<size_t> layers, activations;
  for (size_t position = 0; position < graph.size(); ++position) {
    if (!IsTanhGelu(graph, position)) continue;
    const auto operand = [&](size_t user) { return graph.PositionOf(graph.node(user).args[0].text); };
    const auto is_lone = [&](size_t each) { return uses[graph.node(each).name] == 1; };
    size_t source = operand(position);
    if (is_lone(source) && FamilyOf(graph, source) && ShortName(graph.node(source).target) == "view.default")
      source = operand(source);
    if (!is_lone(source) || !IsLinearLayer(graph, source) ||
        !graph.IsOn("library:cublaslt", graph.facts(source).origin))
      continue;
    layers.insert(source);
    activations.insert(position);
  }
  if (layers.empty()) return graph;
  return Rewrite(graph, [&](Builder& builder, size_t position, Node node) -> Argument {
    if (activations.contains(position)) return node.args[0];
    if (!layers.contains(position)) return CopyNode(builder, node, graph.facts(position));
    node.target = Targets("_addmm_activation")[0];
    node.args.resize(5, Argument::Int(1));
    node.args.push_back(Spell(true));
    return builder.EmitOpaque(node, {graph.facts(position).value}, "");
  });
}

}  // namespace matchstick::compiler
