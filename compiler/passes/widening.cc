#include <algorithm>

#include "compiler/passes/decomposition.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// Where our product is the fastest for a narrow dtype though it works in float32, the processor has no use for that
// dtype. A depthwise convolution of ours always works in float32.
bool GainsByWidening(const TypedGraph& graph, size_t position) {
  static const auto& targets = *new std::vector(Targets("convolution convolution_backward"));
  const Node& node = graph.node(position);
  if (std::ranges::count(targets, node.target) == 0) return false;
  const FakeTensor first = graph.ValueOf(node.args[0]).tensor;
  const auto alike = [&](const Argument& argument) {
    const Fake value = graph.ValueOf(argument);
    return value.kind != Fake::Kind::kTensor || (!value.tensor.opaque && value.tensor.dtype == first.dtype);
  };
  const Exprs weight = graph.ValueOf(node.args[node.target == targets[0] ? 1 : 2]).tensor.sizes;
  const bool paired =
      first.dtype == DType::kBFloat16 && graph.context().pairs_bfloat16 && weight.size() > 1 && weight[1] != 1;
  return !paired && first.device.kind == Device::Kind::kCpu && IsFloating(first.dtype) &&
         Widened(first.dtype) != first.dtype && std::ranges::all_of(node.args, alike) &&
         graph.context().multipliers(first.dtype, /*skinny=*/false)[0] == Multiplier::kRoutine;
}

Fake InFloat32(Fake value) {
  for (Fake& item : value.items) item = InFloat32(std::move(item));
  value.tensor.dtype = DType::kFloat32;
  return value;
}

Argument NarrowedAgain(Builder& builder, const Argument& result, const Fake& old) {
  if (old.kind == Fake::Kind::kTensor) return Ref(builder, result).To(old.tensor.dtype);
  Argument items = Argument::Tuple({});
  for (int64_t i = 0; i < std::ssize(old.items); ++i)
    items.items.push_back(NarrowedAgain(builder, builder.Item(result, i), old.items[i]));
  return old.kind == Fake::Kind::kList ? items : result;
}

}  // namespace

TypedGraph WidenConvolutions(const TypedGraph& graph) {
  std::set<size_t> chosen;
  for (size_t position = 0; position < graph.size() && !graph.context().reads_storage; ++position) {
    if (GainsByWidening(graph, position) && graph.IsOn("widening", graph.facts(position).origin))
      chosen.insert(position);
  }
  if (chosen.empty()) return graph;
  return Rewrite(graph, [&](Builder& builder, size_t position, Node node) -> Argument {
    const Facts& facts = graph.facts(position);
    if (!chosen.contains(position)) return CopyNode(builder, node, facts);
    for (Argument& argument : node.args) {
      if (builder.graph().ValueOf(argument).kind == Fake::Kind::kTensor) argument = Ref(builder, argument).Wide();
    }
    const Fake wide = InFloat32(facts.value);
    return NarrowedAgain(builder, CopyNode(builder, node, facts, &wide), facts.value);
  });
}

}  // namespace matchstick::compiler
