#include <algorithm>
#include <cmath>

#include "compiler/passes/choices.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// oneDNN takes longer to start on a product, and builds code for each shape that it meets.
constexpr int64_t kFewestRows = 32;
constexpr int64_t kFewestProducts = 1 << 23;
// In multiplications. For a batch of smaller products, LibTorch has plain loops that start sooner.
constexpr int64_t kSmallestBatched = 400;
// With at most this many rows, a product waits for memory and not for arithmetic.
constexpr int64_t kMostSkinnyRows = 4;

// The same view of the float32 input that the operand was converted from, as a weight is under autocast.
std::optional<Argument> BeforeConversion(const Choice& choice, const Argument& operand) {
  const TypedGraph& graph = choice.builder.graph();
  const size_t position = graph.PositionOf(operand.text);
  Node node = graph.node(position);
  const std::optional<Family> family = FamilyOf(graph, position);
  if (family != Family::kFree && family != Family::kCopy) return std::nullopt;
  const Fake source = graph.ValueOf(node.args[0]);
  if (source.kind != Fake::Kind::kTensor) return std::nullopt;
  if (family == Family::kCopy) {
    const bool suits = graph.node(graph.PositionOf(node.args[0].text)).kind == Node::Kind::kInput &&
                       source.tensor.dtype == DType::kFloat32 && !Overlap(GroupsOf(source), choice.changing) &&
                       HasStrides(source.tensor, graph.facts(position).value.tensor.strides, graph.shapes());
    return suits ? std::optional(node.args[0]) : std::nullopt;
  }
  const std::optional<Argument> base = BeforeConversion(choice, node.args[0]);
  if (!base) return std::nullopt;
  node.name.clear();
  node.args[0] = *base;
  return choice.builder.Emit(node);
}

bool SuitsOneDnn(const Call& call, const FakeTensor& left, const FakeTensor& right) {
  const auto plain = [&](const FakeTensor& x) { return IsContiguous(x, call.shapes()); };
  if (call.Has("mat1") && (call.Tensor("self").sizes != Exprs{right.sizes[1]} || !plain(call.Tensor("self"))))
    return false;
  const Expr products = left.numel() * right.sizes[1];
  return call.graph().context().has_onednn && left.rank() == 2 && left.dtype == DType::kFloat32 &&
         products.is_constant() && products.constant() >= kFewestProducts && left.sizes[0].constant() >= kFewestRows &&
         plain(left) && IsDense(right, call.shapes());
}

std::optional<Argument> ChooseProduct(const Choice& choice) {
  const Parts& call = choice.call;
  const TypedGraph& graph = call.graph();
  const bool adds = call.Has("mat1");
  const Ref left = call[adds ? "mat1" : "self"];
  const Ref right = call["mat2"];
  const Argument bias = adds ? call.Raw("self") : Spell({});
  if (!SuitsRoutines(left.fake(), call.shapes()) || !SuitsRoutines(right.fake(), call.shapes()) ||
      (adds && (call["self"].dtype() != left.dtype() || call["self"].fake().device != left.fake().device ||
                call.Raw("beta") != Argument::Int(1) || call.Raw("alpha") != Argument::Int(1)))) {
    return std::nullopt;
  }
  const Expr each = Product(std::span(left.sizes()).last(2)) * right.sizes().back();
  if (left.rank() == 3 && call.shapes().Hint(each) < kSmallestBatched) return std::nullopt;
  const bool skinny = call.shapes().Hint(left.sizes()[left.rank() - 2]) <= kMostSkinnyRows;
  const std::string& use = choice.facts.origin;
  for (const Multiplier multiplier : graph.context().multipliers(left.dtype(), skinny)) {
    if (multiplier == Multiplier::kBlas) break;
    if (multiplier == Multiplier::kOneDnn && SuitsOneDnn(call, left.fake(), right.fake()) &&
        graph.IsOn("library:onednn", use)) {
      const Node linear = {
          .name = call.node().name,
          .target = kOneDnnTarget,
          .args = {left, right("t"), bias, Argument::String("none"), Argument::Tuple({}), Argument::String("")}};
      return choice.builder.EmitOpaque(linear, {choice.facts.value}, "");
    }
    if (multiplier != Multiplier::kRoutine || !graph.IsOn("routine:product", use)) continue;
    std::optional<Argument> weight;
    if (left.dtype() != DType::kFloat32 && choice.unchanged) weight = BeforeConversion(choice, right);
    if (weight && !graph.IsOn("routine:conversion", use)) weight.reset();
    return CallRoutine(choice.builder, kMultiplyTarget, {left, weight.value_or(right), bias},
                       {static_cast<double>(left.dtype())}, choice.facts.value);
  }
  return std::nullopt;
}

// What is wrong with the operands is left for LibTorch to say.
bool SuitsAttention(const Parts& call) {
  const Shapes& shapes = call.shapes();
  const FakeTensor query = call.Tensor("query");
  const FakeTensor key = call.Tensor("key");
  const FakeTensor value = call.Tensor("value");
  for (const FakeTensor& each : {query, key, value}) {
    if (!SuitsRoutines(each, shapes) || each.rank() != 4 || each.dtype != query.dtype) return false;
  }
  if (call.Real("dropout_p", 0) != 0 || !call.shapes().Equal(query.sizes[0], key.sizes[0]) ||
      !call.shapes().Equal(query.sizes[3], key.sizes[3]) || !call.shapes().Equal(Mod(query.sizes[1], key.sizes[1]), 0))
    return false;
  for (int64_t dim = 0; dim < 4; ++dim) {
    if (!call.shapes().Equal(key.sizes[dim], value.sizes[dim])) return false;
  }
  if (!call.Has("attn_mask")) return true;
  const FakeTensor mask = call.Tensor("attn_mask");
  Expand(mask, {query.sizes[0], query.sizes[1], query.sizes[2], key.sizes[2]}, call.shapes());
  return SuitsRoutines(mask, shapes) && (mask.dtype == query.dtype || mask.dtype == DType::kFloat32);
}

std::optional<Argument> ChooseAttention(const Choice& choice) {
  const Parts& call = choice.call;
  const auto plain = [](const Fake& result) { return result.kind == Fake::Kind::kTensor && !result.tensor.opaque; };
  if (!SuitsAttention(call) || !std::ranges::all_of(choice.facts.value.items, plain)) return std::nullopt;
  const bool backward = call.Has("grad_out");
  const FakeTensor sums = backward ? call.Tensor("logsumexp") : choice.facts.value.items[1].tensor;
  std::vector<Argument> arrays = {call["query"], call["key"], call["value"], call.Raw("attn_mask")};
  if (backward) arrays.insert(arrays.end(), {call["out"], call["logsumexp"], call["grad_out"]});
  const Expr width = call["query"].sizes()[3];
  const double scale = call.Has("scale") ? call.Real("scale") : 1 / std::sqrt(call.shapes().Fix(width));
  const double causal = call.Real("is_causal", 0);
  if (sums.dtype != DType::kFloat32 ||
      call.graph().context().multipliers(call["query"].dtype(), /*skinny=*/false)[0] != Multiplier::kRoutine ||
      !call.graph().IsOn("routine:attention", choice.facts.origin))
    return std::nullopt;
  return CallRoutine(choice.builder, backward ? kAttendBackwardTarget : kAttendTarget, arrays, {scale, causal},
                     choice.facts.value);
}

// Whether it is to be fused was decided when it was found.
std::optional<Argument> ChooseWrittenAttention(const Choice& choice) {
  const Parts& call = choice.call;
  if (!SuitsAttention(call)) return std::nullopt;
  const bool backward = call.Has("grad_out");
  std::vector<Argument> arrays = {call["query"], call["key"], call["value"], call.Raw("attn_mask")};
  if (backward) arrays.insert(arrays.end(), {Spell({}), Spell({}), call["grad_out"]});
  return CallRoutine(choice.builder, backward ? kAttendBackwardTarget : kAttendTarget, arrays,
                     {call.Real("scale"), 0, call.Real("replaces")}, choice.facts.value);
}

struct Chooser {
  const char* ops;
  Signature signature;
  std::optional<Argument> (*choose)(const Choice&);
};

const std::map<std::string, Chooser>& Choosers() {
  static const auto& choosers = *ByTarget<Chooser>({{
      {"mm bmm", "self mat2", ChooseProduct},
      {"addmm", "self mat1 mat2 beta=1 alpha=1", ChooseProduct},
      {"convolution", "input weight bias stride padding dilation transposed output_padding groups", ChooseConvolution},
      {"convolution_backward",
       "grad_output input weight bias_sizes stride padding dilation transposed output_padding groups output_mask",
       ChooseConvolutionGradient},
      {"_scaled_dot_product_flash_attention_for_cpu", "query key value dropout_p is_causal attn_mask scale",
       ChooseAttention},
      {"_scaled_dot_product_flash_attention_for_cpu_backward",
       "grad_out query key value out logsumexp dropout_p is_causal attn_mask scale", ChooseAttention},
      {"/torch.ops.matchstick.attention.default", "query key value attn_mask scale replaces", ChooseWrittenAttention},
      {"/torch.ops.matchstick.attention_backward.default", "grad_out query key value attn_mask scale replaces",
       ChooseWrittenAttention},
  }});
  return choosers;
}

}  // namespace

bool SuitsRoutines(const FakeTensor& tensor, const Shapes& shapes) {
  return tensor.device.kind == Device::Kind::kCpu && IsFloating(tensor.dtype) && tensor.dtype != DType::kFloat64 &&
         !tensor.opaque && shapes.IsBacked(tensor.numel()) && tensor.numel() != 0;
}

Argument CallRoutine(Builder& builder, const char* target, const std::vector<Argument>& arrays,
                     const std::vector<double>& numbers, const Fake& value) {
  Argument spelled = Argument::Tuple({});
  for (const double number : numbers) spelled.items.push_back(Spell(number));
  return builder.EmitOpaque({.target = target, .args = {Argument::Tuple(arrays), spelled}}, {value}, "");
}

TypedGraph ChooseLibraries(const TypedGraph& graph) {
  const auto has_choice = [](const Node& node) { return Choosers().contains(node.target); };
  if (graph.context().reads_storage || std::ranges::none_of(graph.graph().nodes, has_choice)) return graph;
  const std::set<int> written = WrittenGroups(graph);
  return Rewrite(graph, [&](Builder& builder, size_t position, const Node& node) -> Argument {
    const Facts& facts = graph.facts(position);
    // An op that has a rule and has fallen back is one that the rule refused.
    if (has_choice(node) && facts.effects.host < 0 && facts.opaque == (FindRule(node.target) == nullptr)) {
      const Chooser& chooser = Choosers().at(node.target);
      try {
        const Parts call(node, chooser.signature, builder);
        const bool unchanged = !Overlap(GroupsOfOperands(graph, position), written);
        if (std::optional<Argument> chosen = chooser.choose({call, builder, facts, written, unchanged})) return *chosen;
      } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): LibTorch runs it,
      } catch (const ShapeError&) {   // NOLINT(bugprone-empty-catch): or raises.
      }
    }
    return CopyNode(builder, node, facts);
  });
}

}  // namespace matchstick::compiler
