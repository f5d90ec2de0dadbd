// Convolutions of channels-last images on a CPU. A dense one is a matrix product with the images' patches. One that
// keeps each channel apart is a sum over a view of its windows, which an ordinary kernel does well if those are small.
#include <algorithm>

#include "compiler/passes/choices.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// Up to this many taps, it is worth more that a depthwise convolution fuses with what follows it.
constexpr int64_t kMostUnrolledTaps = 9;

struct Geometry {
  bool IsUnstrided() const { return stride == Dims{1, 1}; }
  // Each window is one pixel, and each pixel is a window.
  bool IsOfPixels() const { return IsUnstrided() && length == Dims{1, 1} && padding == Dims{0, 0}; }

  Dims length;
  Dims stride;
  Dims padding;
  bool depthwise = false;
};

// Here a tensor has its dimensions in the order of memory.
Ref AsPixels(const Ref& x) { return x("permute", ChannelsLastOrder(4)); }
Ref AsChannels(const Ref& x) { return x("permute", Dims{0, 3, 1, 2}); }
Ref Flattened(const Ref& x, int64_t row_dims) {
  return x.Reshape({Product(std::span(x.sizes()).first(row_dims)), Product(std::span(x.sizes()).subspan(row_dims))});
}

bool IsInChannelsLast(const FakeTensor& tensor, const Shapes& shapes) {
  return tensor.rank() == 4 && HasStrides(tensor, DenseStrides(tensor.sizes, ChannelsLastOrder(4)), shapes);
}

// Nothing unless it is to be ours.
std::optional<Geometry> ChosenGeometry(const Choice& choice) {
  const Parts& call = choice.call;
  const TypedGraph& graph = call.graph();
  const DType dtype = call["weight"].dtype();
  const bool paired = dtype == DType::kBFloat16 && graph.context().pairs_bfloat16 && call.Fixed("groups") == 1;
  if (dtype != DType::kFloat32 && !paired) return std::nullopt;
  const auto suits = [&](const FakeTensor& each) {
    return SuitsRoutines(each, call.shapes()) && each.dtype == dtype &&
           (each.rank() == 1 || IsInChannelsLast(each, call.shapes()));
  };
  for (const char* name : {"grad_output", "input", "weight", "bias"}) {
    if (call.Has(name) && !suits(call.Tensor(name))) return std::nullopt;
  }
  for (const Fake& result :
       choice.facts.value.items.empty() ? std::vector{choice.facts.value} : choice.facts.value.items) {
    if (result.kind == Fake::Kind::kTensor && !suits(result.tensor)) return std::nullopt;
  }
  const auto setting = [&](const char* name) {
    const Dims values = call.FixedList(name);
    return Dims{values.front(), values.back()};
  };
  const Exprs weight = call["weight"].sizes();
  if (weight.size() != 4 || call.Flag("transposed") || setting("dilation") != Dims{1, 1}) return std::nullopt;
  const Geometry geometry = {{call.shapes().Fix(weight[2]), call.shapes().Fix(weight[3])},
                             setting("stride"),
                             setting("padding"),
                             call.Fixed("groups") > 1};
  const bool valid = std::ranges::min(geometry.stride) > 0 && std::ranges::min(geometry.padding) >= 0 &&
                     (!call.Has("bias") || SameSizes(call["bias"].sizes(), {weight[0]}, call.shapes()));
  if (!valid || (geometry.depthwise && (weight[1] != 1 || !call.shapes().Equal(weight[0], call.Int("groups")))))
    return std::nullopt;
  const bool ours = graph.context().multipliers(dtype, /*skinny=*/false)[0] == Multiplier::kRoutine &&
                    graph.IsOn(geometry.depthwise ? "depthwise" : "routine:convolution", choice.facts.origin);
  return ours ? std::optional(geometry) : std::nullopt;
}

// One of the operands is images, which stand for their patches.
Ref PatchProduct(Builder& builder, std::vector<Argument> arrays, int images, const Geometry& geometry,
                 const Exprs& sizes) {
  const DType dtype = Ref(builder, arrays[images]).dtype();
  std::vector<double> numbers = {static_cast<double>(dtype)};
  if (geometry.IsOfPixels()) {
    arrays[images] = Flattened(Ref(builder, arrays[images]), 3);
  } else {
    numbers.push_back(images);
    for (int dim = 0; dim < 2; ++dim) {
      for (const Dims& setting : {geometry.length, geometry.stride, geometry.padding})
        numbers.push_back(static_cast<double>(setting[dim]));
    }
  }
  const FakeTensor result = {.dtype = dtype, .sizes = sizes, .strides = ContiguousStrides(sizes)};
  return {builder, CallRoutine(builder, kMultiplyTarget, arrays, numbers, Fake::Of(result))};
}

// As a copy, or the bounds would be tested at each place of each window.
Ref PaddedImages(const Ref& images, const Geometry& geometry) {
  if (geometry.padding == Dims{0, 0}) return images;
  Exprs sizes = images.sizes();
  for (int dim = 0; dim < 2; ++dim) sizes[1 + dim] = sizes[1 + dim] + 2 * geometry.padding[dim];
  Ref padded = images.Full(sizes, 0);
  Ref inner = padded;
  for (int dim = 0; dim < 2; ++dim)
    inner = inner.Slice(1 + dim, geometry.padding[dim], sizes[1 + dim] - geometry.padding[dim]);
  inner("copy_", images);
  return padded;
}

// By image, row, column, the row and the column in the window, and channel.
Ref WindowsOf(const Ref& images, const Geometry& geometry) {
  Ref windows = PaddedImages(images, geometry);
  for (int dim = 0; dim < 2; ++dim) windows = windows("unfold", 1 + dim, geometry.length[dim], geometry.stride[dim]);
  return windows("permute", Dims{0, 1, 2, 4, 5, 3});
}

// The filters are by output channel, row, column and input channel.
Ref Convolved(Builder& builder, const Ref& images, const Ref& filters, const Argument& bias, const Geometry& geometry,
              const Exprs& sizes) {
  if (geometry.depthwise) {
    const Ref taps = filters("select.int", 3, 0)("permute", Dims{1, 2, 0}).Fresh(DType::kFloat32);
    if (geometry.length[0] * geometry.length[1] > kMostUnrolledTaps) {
      const Argument dense = IsNone(bias) ? bias : Argument(Ref(builder, bias).Fresh(DType::kFloat32));
      const FakeTensor result = {.sizes = sizes, .strides = ContiguousStrides(sizes)};
      return {builder, CallRoutine(builder, kConvolveApartTarget, {PaddedImages(images, geometry), taps, dense},
                                   {geometry.stride.begin(), geometry.stride.end()}, Fake::Of(result))};
    }
    const Ref windows = WindowsOf(images, geometry);
    // A row of the window is written out, so that its additions need not wait for those of the row before.
    const auto part = [&](int64_t at) { return windows.Slice(4, at, at + 1) * taps.Slice(1, at, at + 1); };
    Ref terms = part(0);
    for (int64_t at = 1; at < geometry.length[1]; ++at) terms = terms + part(at);
    const Ref sums = terms("sum.dim_IntList", Dims{3, 4});
    return IsNone(bias) ? sums : sums + bias;
  }
  const Exprs flat = {sizes[0] * sizes[1] * sizes[2], sizes[3]};
  return PatchProduct(builder, {images, Flattened(filters, 1)("t"), bias}, 0, geometry, flat).Reshape(sizes);
}

Exprs PixelSizes(const Exprs& sizes) { return {sizes[0], sizes[2], sizes[3], sizes[1]}; }

// Without a stride, it is a convolution of the output's gradient with the filters turned round.
Argument ImageGradient(const Choice& choice, Geometry geometry) {
  const Parts& call = choice.call;
  for (int dim = 0; dim < 2; ++dim) geometry.padding[dim] = geometry.length[dim] - 1 - geometry.padding[dim];
  if (!geometry.IsUnstrided() || std::ranges::min(geometry.padding) < 0) {
    Node node = call.node();
    node.name.clear();
    node.args.back() = Argument::Tuple({Spell(true), Spell(false), Spell(false)});
    const Fake value = Fake::Of(std::vector<Fake>{choice.facts.value.items[0], {}, {}});
    return choice.builder.Item(CopyNode(choice.builder, node, choice.facts, &value), 0);
  }
  Ref filters = AsPixels(call["weight"]);
  if (geometry.length != Dims{1, 1}) filters = filters("flip", Dims{1, 2});
  // Input and output channels change places. The copy keeps the input channels innermost, as the weight has them.
  if (!geometry.depthwise)
    filters = filters("permute", Dims{1, 2, 0, 3})
                  .Reshape({-1, filters.sizes()[3]})("t")
                  .Reshape({filters.sizes()[3], 1, 1, -1});
  return AsChannels(Convolved(choice.builder, AsPixels(call["grad_output"]), filters, Spell({}), geometry,
                              PixelSizes(call["input"].sizes())));
}

Ref FilterGradient(const Choice& choice, const Geometry& geometry) {
  const Ref images = AsPixels(choice.call["input"]);
  const Ref gradient = AsPixels(choice.call["grad_output"]);
  const Exprs sizes = PixelSizes(choice.call["weight"].sizes());
  if (geometry.depthwise) {
    const Ref terms = WindowsOf(images, geometry) * gradient("unsqueeze", 3)("unsqueeze", 3);
    return terms("sum.dim_IntList", Dims{0, 1, 2})("permute", Dims{2, 0, 1}).Fresh(DType::kFloat32).Reshape(sizes);
  }
  const Exprs flat = {sizes[0], sizes[1] * sizes[2] * sizes[3]};
  return PatchProduct(choice.builder, {Flattened(gradient, 3)("t"), images, Spell({})}, 1, geometry, flat)
      .Reshape(sizes);
}

}  // namespace

std::optional<Argument> ChooseConvolution(const Choice& choice) {
  const std::optional<Geometry> geometry = ChosenGeometry(choice);
  if (!geometry) return std::nullopt;
  const Parts& call = choice.call;
  return AsChannels(Convolved(choice.builder, AsPixels(call["input"]), AsPixels(call["weight"]), call.Raw("bias"),
                              *geometry, PixelSizes(choice.facts.value.tensor.sizes)));
}

std::optional<Argument> ChooseConvolutionGradient(const Choice& choice) {
  const std::optional<Geometry> geometry = ChosenGeometry(choice);
  if (!geometry) return std::nullopt;
  const Parts& call = choice.call;
  const auto wanted = [&](size_t result) { return choice.facts.value.items[result].kind == Fake::Kind::kTensor; };
  Argument results = Argument::Tuple({3, Spell({})});
  if (wanted(0)) results.items[0] = ImageGradient(choice, *geometry);
  if (wanted(1)) results.items[1] = AsChannels(FilterGradient(choice, *geometry));
  if (wanted(2)) results.items[2] = call["grad_output"]("sum.dim_IntList", Dims{0, 2, 3});
  return results;
}

}  // namespace matchstick::compiler
