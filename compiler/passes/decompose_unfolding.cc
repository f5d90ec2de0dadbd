// Ops that copy out sliding windows, or add them back.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

Argument UnfoldGradient(const Parts& call) {
  const Ref gradient = call.Float("grad_in");
  const Exprs sizes = call.Sizes("input_sizes");
  Require(!sizes.empty() && gradient.rank() == std::ssize(sizes) + 1, "its ranks are unusual");
  const int64_t dim = call.Dim("dim", std::ssize(sizes));
  const Ref sums = gradient.Wide().Full(sizes, 0);
  if (call.Fixed("step") >= call.Fixed("size")) {
    const Ref windows = sums("unfold", dim, call.Raw("size"), call.Raw("step"));
    windows("copy_", gradient);
    return sums.To(gradient.dtype());
  }
  const Ref places = sums.Positions(dim).Flat()("unfold", 0, call.Raw("size"), call.Raw("step"));
  Dims order = PlainOrder(std::ssize(sizes));
  order.insert(order.begin() + dim + 1, std::ssize(sizes));
  return sums("index_put_", IndicesAlong(dim, places), gradient.Wide()("permute", order), true).To(gradient.dtype());
}

Dims PairOf(const Parts& call, const char* name, int64_t least) {
  Dims pair = call.FixedList(name);
  Require(pair.size() == 2 && std::min(pair[0], pair[1]) >= least, "its settings are not valid");
  return pair;
}

// A view of padded images, whose last two dimensions become four: the row and the column in the window, and those of
// the window.
Ref SlidingWindows(const Parts& call, Ref images) {
  const Dims length = PairOf(call, "kernel_size", 1), dilation = PairOf(call, "dilation", 1);
  const int64_t first = images.rank() - 2;
  for (int64_t i = 0; i < 2; ++i) {
    const int64_t reach = (length[i] - 1) * dilation[i] + 1;
    images = images("unfold", first + i, reach, PairOf(call, "stride", 1)[i]).Slice(-1, 0, reach, dilation[i]);
  }
  return images("transpose.int", first, first + 2)("transpose.int", first + 1, first + 3);
}

Argument ImagesAsColumns(const Parts& call) {
  const Ref self = call.Float("self");
  Require((self.rank() == 3 || self.rank() == 4) && self.fake().numel() != 0, "its sizes are unusual");
  const Dims padding = PairOf(call, "padding", 0);
  const Ref windows =
      SlidingWindows(call, self("constant_pad_nd", Dims{padding[1], padding[1], padding[0], padding[0]}));
  const std::span all(windows.sizes());
  Exprs sizes(all.begin(), all.end() - 5);
  sizes.insert(sizes.end(), {Product(all.last(5).first(3)), Product(all.last(2))});
  return windows.Fresh(self.dtype()).Reshape(sizes);
}

Argument ColumnsAsImages(const Parts& call) {
  const Ref self = call.Float("self");
  const Exprs image = call.Sizes("output_size");
  Require((self.rank() == 2 || self.rank() == 3) && self.fake().numel() != 0 && image.size() == 2,
          "its sizes are unusual");
  const Dims padding = PairOf(call, "padding", 0);
  const Exprs padded = {image[0] + 2 * padding[0], image[1] + 2 * padding[1]};
  const Ref places = SlidingWindows(call, self.Full({Product(padded)}, 0).Positions(0).Reshape(padded));
  call.ExpectEqual(self.sizes().back(), places.sizes()[2] * places.sizes()[3], "the columns and the windows");
  Exprs channels(self.sizes().begin(), self.sizes().end() - 1);
  channels.back() = FloorDiv(channels.back(), places.sizes()[0] * places.sizes()[1]);
  const auto with_channels = [&](Exprs sizes) {
    sizes.insert(sizes.begin(), channels.begin(), channels.end());
    return sizes;
  };
  const Ref values = self.Wide().Reshape(with_channels(places.sizes()));
  const Ref sums = values.Full(with_channels({Product(padded)}), 0)(
      "index_put_", IndicesAlong(std::ssize(channels), places), values, true);
  return sums.Reshape(with_channels(padded))
      .Slice(-2, padding[0], padding[0] + image[0])
      .Slice(-1, padding[1], padding[1] + image[1])
      .Fresh(self.dtype());
}

}  // namespace

DecompositionRows UnfoldingDecompositions() {
  return {
      {"unfold_backward", "grad_in input_sizes dim size step", UnfoldGradient},
      {"im2col", "self kernel_size dilation padding stride", ImagesAsColumns},
      {"col2im", "self output_size kernel_size dilation padding stride", ColumnsAsImages},
  };
}

}  // namespace matchstick::compiler
