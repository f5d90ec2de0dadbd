// Padding that repeats or mirrors the ends of the last dimensions, and its gradient.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

struct Border {
  int64_t dim;
  Expr begin;  // Of the input, in the padded tensor.
  Expr end;
  Expr size;
};

std::vector<Border> BordersOf(const Parts& call, int64_t rank, bool mirrors) {
  const Ref self = call["self"];
  const Exprs padding = call.Ints("padding");
  Shapes& shapes = call.shapes();
  Require(std::ssize(padding) == 2 * rank && (self.rank() == rank + 1 || self.rank() == rank + 2) &&
              self.dtype() != DType::kBool && self.fake().numel() != 0,
          "its operands are unusual");
  Require(self.rank() == rank + 2 || self.SuggestedOrder() == PlainOrder(self.rank()), "it looks like a batch");
  std::vector<Border> borders;
  for (int64_t i = 0, dim = self.rank() - 1; i < 2 * rank; i += 2, --dim) {
    const Expr& size = self.sizes()[dim];
    for (const Expr& width : {padding[i], padding[i + 1]})
      Require(shapes.AtMost(0, width) && (!mirrors || shapes.Less(width, size)), "it crops, or is too wide");
    borders.push_back({dim, padding[i], padding[i] + size, padding[i] + size + padding[i + 1]});
  }
  return borders;
}

// On a CPU, batches of images and of volumes keep their memory format.
Dims PaddedOrder(const Ref& self, int64_t rank) {
  const bool keeps = self.fake().device.kind == Device::Kind::kCpu && self.rank() == rank + 2;
  return keeps ? self.SuggestedOrder() : PlainOrder(self.rank());
}

template <int kRank>
Argument Replicated(const Parts& call) {
  std::vector<Ref::Sampling> samplings;
  for (const Border& each : BordersOf(call, kRank, /*mirrors=*/false))
    samplings.push_back({each.dim, each.size, -each.begin});
  return call["self"].Sample(samplings).Fresh(call["self"].dtype(), PaddedOrder(call["self"], kRank));
}

// The border before the input or after it, and the part of the input that it is made from.
std::pair<Ref, Ref> BorderAndSource(const Ref& padded, const Border& border, bool after, bool mirrors) {
  const Expr width = after ? border.size - border.end : border.begin;
  const Expr length = mirrors ? width : 1;
  const Expr start = after ? border.end - length - (mirrors ? 1 : 0) : border.begin + (mirrors ? 1 : 0);
  return {padded.Slice(border.dim, after ? border.end : 0, after ? border.size : border.begin),
          padded.Slice(border.dim, start, start + length)};
}

// The input is copied in whole vectors. Then each border is filled from what is there so far.
template <int kRank>
Argument Reflected(const Parts& call) {
  const Ref self = call["self"];
  const std::vector<Border> borders = BordersOf(call, kRank, /*mirrors=*/true);
  Exprs sizes = self.sizes();
  for (const Border& border : borders) sizes[border.dim] = border.size;
  const Ref whole = self("new_empty_strided", sizes, DenseStrides(sizes, PaddedOrder(self, kRank)));
  std::vector<Ref> filled = {whole};
  for (auto border = borders.rbegin(); border != borders.rend(); ++border)
    filled.push_back(filled.back().Slice(border->dim, border->begin, border->end));
  filled.back()("copy_", self);
  for (const Border& border : borders) {
    filled.pop_back();
    for (const bool after : {false, true}) {
      const auto [outside, source] = BorderAndSource(filled.back(), border, after, /*mirrors=*/true);
      if (outside.fake().numel() != 0) outside("copy_", source("flip", Dims{border.dim}));
    }
  }
  return whole;
}

template <int kRank, bool kMirrors>
Argument BorderGradient(const Parts& call) {
  const Ref self = call["self"];
  const Ref given = call.Float("grad_output");
  const std::vector<Border> borders = BordersOf(call, kRank, kMirrors);
  Exprs sizes = self.sizes();
  for (const Border& border : borders) sizes[border.dim] = border.size;
  Require(SameSizes(given.sizes(), sizes, call.shapes()), "its gradient has other sizes");
  Ref sums = given.Fresh(Widened(given.dtype()), given.Order());
  for (const Border& border : borders) {
    for (const bool after : {false, true}) {
      const auto [outside, source] = BorderAndSource(sums, border, after, kMirrors);
      const Dims dims = {border.dim};
      if (outside.fake().numel() != 0) source("copy_", source + (kMirrors ? outside("flip", dims) : outside.Sum(dims)));
    }
    sums = sums.Slice(border.dim, border.begin, border.end);
  }
  return sums.Fresh(self.dtype(), PaddedOrder(self, kRank));
}

}  // namespace

DecompositionRows BorderDecompositions() {
  constexpr const char* kGradient = "grad_output self padding";
  return {
      {"replication_pad1d", "self padding", Replicated<1>},
      {"replication_pad2d", "self padding", Replicated<2>},
      {"replication_pad3d", "self padding", Replicated<3>},
      {"reflection_pad1d", "self padding", Reflected<1>},
      {"reflection_pad2d", "self padding", Reflected<2>},
      {"reflection_pad3d", "self padding", Reflected<3>},
      {"replication_pad1d_backward", kGradient, BorderGradient<1, false>},
      {"replication_pad2d_backward", kGradient, BorderGradient<2, false>},
      {"replication_pad3d_backward", kGradient, BorderGradient<3, false>},
      {"reflection_pad1d_backward", kGradient, BorderGradient<1, true>},
      {"reflection_pad2d_backward", kGradient, BorderGradient<2, true>},
      {"reflection_pad3d_backward", kGradient, BorderGradient<3, true>},
  };
}

}  // namespace matchstick::compiler
