#include <algorithm>
#include <array>

#include "compiler/graph/graph.h"
#include "compiler/passes/decomposition.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// LibTorch gives the four-dimensional results of these the memory format of these operands.
struct FormatFollower {
  std::string_view op;
  std::vector<int> operands;
};

const FormatFollower* FollowerOf(const TypedGraph& graph, const Node& node) {
  static const auto& followers = *new std::vector<FormatFollower>{
      {"convolution.default", {0, 1}},
      {"convolution_backward.default", {0, 1, 2}},
      {"max_pool2d_with_indices.default", {0}},
      {"max_pool2d_with_indices_backward.default", {0, 1, 7}},
      {"avg_pool2d.default", {0}},
      {"avg_pool2d_backward.default", {0, 1}},
      {"_adaptive_avg_pool2d.default", {0}},
      {"_adaptive_avg_pool2d_backward.default", {0, 1}},
  };
  const auto found = std::ranges::find(followers, ShortName(node.target), &FormatFollower::op);
  if (found == followers.end()) return nullptr;
  const auto suits = [&](int operand) {
    const FakeTensor tensor = graph.ValueOf(node.args[operand]).tensor;
    // On a GPU only the tensor cores gain.
    const bool gains =
        tensor.device.kind == Device::Kind::kCpu || ItemSize(tensor.dtype) == 2 || !IsFloating(tensor.dtype);
    return tensor.rank() == 4 && !tensor.opaque && gains && graph.shapes().IsBacked(tensor.numel());
  };
  return std::ranges::all_of(found->operands, suits) ? &*found : nullptr;
}

Fake InChannelsLast(Fake value) {
  for (Fake& item : value.items) item = InChannelsLast(std::move(item));
  if (value.tensor.rank() == 4) value.tensor.strides = DenseStrides(value.tensor.sizes, ChannelsLastOrder(4));
  return value;
}

// The storages whose strides someone may notice.
std::set<int> PinnedGroups(const TypedGraph& graph, const PassOptions& options) {
  std::set<int> pinned = WrittenGroups(graph);
  const std::vector<Argument>& results = graph.graph().result.items;
  for (size_t i = 0; i < std::min(results.size(), options.fixed_results); ++i)
    pinned.merge(GroupsOf(graph.ValueOf(results[i])));
  for (size_t position = 0; position < graph.size(); ++position) {
    const Node& node = graph.node(position);
    if (!graph.facts(position).opaque || FollowerOf(graph, node) != nullptr) continue;
    for (const std::string& name : Operands(node)) pinned.merge(GroupsOf(graph.ValueOf(Argument::Reference(name))));
  }
  return pinned;
}

}  // namespace

TypedGraph ChooseLayouts(const TypedGraph& graph, const PassOptions& options) {
  const auto convolves = [&](const Node& node) {
    return OpName(node).starts_with("convolution") && FollowerOf(graph, node);
  };
  const auto first = std::ranges::find_if(graph.graph().nodes, convolves);
  if (first == graph.graph().nodes.end() || graph.context().reads_storage ||
      !options.gate("layout:channels_last", first->name))
    return graph;

  const std::set<int> pinned = PinnedGroups(graph, options);
  Rewriter rewriter(graph);
  Builder& builder = rewriter.builder();
  for (size_t position = 0; position < graph.size(); ++position) {
    Node node = rewriter.Begin(position);
    Fake value = graph.facts(position).value;
    if (const FormatFollower* follower = FollowerOf(builder.graph(), node)) {
      for (const int operand : follower->operands) {
        const Ref tensor(builder, node.args[operand]);
        const bool has = HasStrides(tensor.fake(), DenseStrides(tensor.sizes(), ChannelsLastOrder(4)), graph.shapes());
        if (!has) node.args[operand] = tensor.Fresh(tensor.dtype(), ChannelsLastOrder(4));
      }
      value = InChannelsLast(value);
    } else if (FamilyOf(graph, position) && OpName(node).ends_with("view")) {
      node.target = Targets("reshape")[0];
    }
    Argument result = rewriter.Copy(position, node, &value);
    const FakeTensor& old = graph.facts(position).value.tensor;
    if (old.storage && !old.opaque && pinned.contains(old.storage->group)) {
      const Ref now(builder, result);
      if (!HasStrides(now.fake(), old.strides, graph.shapes()))
        result = now.Fresh(old.dtype, OrderOf(old, graph.shapes()));
    }
    rewriter.End(position, result);
  }
  return rewriter.Finish();
}

}  // namespace matchstick::compiler
