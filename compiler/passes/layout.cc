#include <algorithm>

#include "compiler/passes/decomposition.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

bool IsAmong(const Node& node, const char* ops) { return std::ranges::count(Targets(ops), node.target) > 0; }
bool Convolves(const Node& node) { return IsAmong(node, "convolution convolution_backward"); }

// LibTorch gives the four-dimensional results of some ops the memory format of these operands. Null for any other op.
const std::vector<int>* FollowedOperands(const TypedGraph& graph, const Node& node) {
  static const auto& followers = *new std::map<std::string, std::vector<int>>{
      {"convolution.default", {0, 1}},
      {"convolution_backward.default", {0, 1, 2}},
      {"max_pool2d_with_indices.default", {0}},
      {"max_pool2d_with_indices_backward.default", {0, 1, 7}},
      {"avg_pool2d.default", {0}},
      {"avg_pool2d_backward.default", {0, 1}},
      {"_adaptive_avg_pool2d.default", {0}},
      {"_adaptive_avg_pool2d_backward.default", {0, 1}},
  };
  const auto found = followers.find(ShortName(node.target));
  if (found == followers.end()) return nullptr;
  const auto suits = [&](int operand) {
    const FakeTensor tensor = graph.ValueOf(node.args[operand]).tensor;
    // On a GPU only the tensor cores gain.
    const bool gains =
        tensor.device.kind == Device::Kind::kCpu || ItemSize(tensor.dtype) == 2 || !IsFloating(tensor.dtype);
    const bool line = tensor.rank() == 3 && Convolves(node);
    return (tensor.rank() == 4 || line) && !tensor.opaque && gains && graph.shapes().IsBacked(tensor.numel());
  };
  return std::ranges::all_of(found->second, suits) ? &found->second : nullptr;
}

Fake InChannelsLast(Fake value) {
  for (Fake& item : value.items) item = InChannelsLast(std::move(item));
  if (value.tensor.rank() == 3) value.tensor.sizes.insert(value.tensor.sizes.begin() + 2, 1);
  if (value.tensor.rank() == 4) value.tensor.strides = DenseStrides(value.tensor.sizes, ChannelsLastOrder(4));
  return value;
}

// LibTorch tells the format by the strides of dimensions of size 1 too, which viewing it flat sets right.
Ref InChannelsLast(const Ref& tensor) {
  const Ref pixels = tensor("permute", ChannelsLastOrder(4));
  return pixels("clone", MemoryFormat::kContiguous)
      .Reshape({pixels.fake().numel()})
      .Reshape(pixels.sizes())("permute", Dims{0, 3, 1, 2});
}

// Lines have no channels-last format, so a convolution of lines is made one of images that are one row high.
void GiveHeight(Node& convolution) {
  const size_t stride = OpName(convolution) == "convolution" ? 3 : 4;
  for (const auto& [setting, neutral] : {std::pair(0, 1), {1, 0}, {2, 1}, {4, 0}}) {
    Argument& given = convolution.args[stride + setting];
    given = Argument::Tuple({Argument::Int(neutral), given.items.empty() ? given : given.items[0]});
  }
}

Argument WithoutHeight(Builder& builder, const Argument& result) {
  const Fake value = builder.graph().ValueOf(result);
  if (value.kind != Fake::Kind::kList)
    return value.tensor.rank() == 4 ? Ref(builder, result)("squeeze.dim", 2) : result;
  Argument items = Argument::Tuple({});
  for (int64_t i = 0; i < std::ssize(value.items); ++i) {
    items.items.push_back(WithoutHeight(builder, builder.Item(result, i)));
  }
  return items;
}

// The storages whose strides someone may notice.
std::set<int> PinnedGroups(const TypedGraph& graph) {
  std::set<int> pinned = WrittenGroups(graph);
  const std::vector<Argument>& results = graph.graph().result.items;
  for (size_t i = 0; i < std::min(results.size(), graph.context().fixed_results); ++i)
    pinned.merge(GroupsOf(graph.ValueOf(results[i])));
  for (size_t position = 0; position < graph.size(); ++position) {
    if (graph.facts(position).opaque && FollowedOperands(graph, graph.node(position)) == nullptr)
      pinned.merge(GroupsOfOperands(graph, position));
  }
  return pinned;
}

}  // namespace

TypedGraph ChooseLayouts(const TypedGraph& graph) {
  const auto convolves = [&](const Node& node) { return FollowedOperands(graph, node) && Convolves(node); };
  const auto first = std::ranges::find_if(graph.graph().nodes, convolves);
  if (first == graph.graph().nodes.end() || graph.context().reads_storage ||
      !graph.IsOn("layout:channels_last", first->name))
    return graph;

  const std::set<int> pinned = PinnedGroups(graph);
  return Rewrite(graph, [&](Builder& builder, size_t position, Node node) -> Argument {
    Fake value = graph.facts(position).value;
    const std::vector<int>* followed = FollowedOperands(builder.graph(), node);
    const bool lines = followed != nullptr && Ref(builder, node.args[0]).rank() == 3;
    if (lines) GiveHeight(node);
    if (followed != nullptr) {
      for (const int operand : *followed) {
        const Ref tensor(builder, node.args[operand]);
        node.args[operand] = InChannelsLast(lines ? tensor("unsqueeze", 2) : tensor);
      }
      value = InChannelsLast(value);
    } else if (FamilyOf(graph, position) && IsAmong(node, "view _unsafe_view")) {
      node.target = Targets("reshape")[0];
    }
    Argument result = CopyNode(builder, node, graph.facts(position), &value);
    if (lines) result = WithoutHeight(builder, result);
    const FakeTensor& old = graph.facts(position).value.tensor;
    if (old.storage && !old.opaque && pinned.contains(old.storage->group)) {
      const Ref now(builder, result);
      if (!HasStrides(now.fake(), old.strides, graph.shapes()))
        result = now.Fresh(old.dtype, OrderOf(old, graph.shapes()));
    }
    return result;
  });
}

}  // namespace matchstick::compiler
