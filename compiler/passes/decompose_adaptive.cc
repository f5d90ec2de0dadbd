// Adaptive pooling, and unpooling. Each pooled dimension is cut into its windows, by a view where they are all of one
// length and otherwise by a table of places.
#include <utility>

#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

// The windows along one dimension, each in a row.
struct Spans {
  Ref places;  // A window that is shorter than its row repeats its last place.
  Ref inside;
  Ref length;
};

// Nothing if they are all of one length. `after` dimensions of size 1 are added to the last two tensors.
std::optional<Spans> SpansOf(const Parts& call, const Expr& size, const Expr& count, int64_t after) {
  Shapes& shapes = call.shapes();
  Require(count != 0, "it is empty");
  if (shapes.Equal(Mod(size, count), 0)) return std::nullopt;
  const Ref grid = call["self"].Full({count, shapes.AsSize(FloorDiv(size - 1, count) + 2)}, 0);
  const Ref scaled = grid.Positions(0).To(DType::kInt64) * size;
  const Ref start = scaled("div.Tensor_mode", count, Argument::String("floor"));
  const Ref end = (scaled + (size + count - 1))("div.Tensor_mode", count, Argument::String("floor"));
  const Ref places = start + grid.Positions(1);
  Spans spans = {places("minimum", end - 1), places("lt.Tensor", end), end - start};
  for (; after > 0; --after) spans = {spans.places, spans.inside("unsqueeze", -1), spans.length("unsqueeze", -1)};
  return spans;
}

Ref Cut(const Ref& x, int64_t dim, const Expr& count, const std::optional<Spans>& spans) {
  if (spans) return x("index.Tensor", IndicesAlong(dim, spans->places));
  Exprs sizes = x.sizes();
  sizes[dim] = FloorDiv(sizes[dim], count);
  sizes.insert(sizes.begin() + dim, count);
  return x.Reshape(sizes);
}

// The first dimension that is pooled.
int64_t FirstPooled(const Parts& call, int64_t rank) {
  const Ref self = call.Float("self");
  Require((self.rank() == rank + 1 || self.rank() == rank + 2) && self.fake().numel() != 0, "its sizes are unusual");
  return self.rank() - rank;
}

Exprs WindowCounts(const Parts& call, int64_t rank) {
  Exprs counts = call.Sizes("output_size");
  Require(std::ssize(counts) == rank, "its output size does not suit its rank");
  return counts;
}

// Only images keep their memory format.
template <int kRank>
Ref AsPooled(const Ref& x, const Ref& self) {
  return kRank == 2 ? x.InFormatOf(self) : x.Fresh(self.dtype());
}

// The sizes with the last `rank` dimensions as one.
Ref WithFlatChannels(const Ref& x, int64_t rank) {
  Exprs sizes(x.sizes().begin(), x.sizes().end() - rank);
  sizes.push_back(Product(std::span(x.sizes()).last(rank)));
  return x.Reshape(sizes);
}

template <int kRank>
Argument AdaptiveAveragePool(const Parts& call) {
  const int64_t first = FirstPooled(call, kRank);
  const Exprs counts = WindowCounts(call, kRank);
  Ref x = call["self"].Wide();
  Dims even;
  // Uneven windows are added up at once. The outer ones come first, which leaves little to gather along memory.
  for (int64_t i = 0; i < kRank; ++i) {
    const int64_t dim = first + i + std::ssize(even);
    const std::optional<Spans> spans = SpansOf(call, x.sizes()[dim], counts[i], kRank - 1 - i);
    x = Cut(x, dim, counts[i], spans);
    if (spans)
      x = (spans->inside("where.self", x, x.Full({}, 0)).Sum({dim + 1}) / spans->length)("squeeze.dim", dim + 1);
    if (!spans) even.push_back(dim + 1);
  }
  return AsPooled<kRank>(even.empty() ? x : x("mean.dim", even), call["self"]);
}

template <int kRank>
Argument AdaptiveAveragePoolGradient(const Parts& call) {
  const Ref self = call["self"];
  const int64_t first = FirstPooled(call, kRank);
  Ref gradient = call.Float("grad_output").Wide();
  Require(gradient.rank() == self.rank(), "its ranks differ");
  for (int64_t dim = 0; dim < first; ++dim) call.ExpectEqual(gradient.sizes()[dim], self.sizes()[dim], "the channels");
  for (int64_t dim = self.rank() - 1; dim >= first; --dim) {
    Exprs sizes = gradient.sizes();
    const Expr count = std::exchange(sizes[dim], self.sizes()[dim]);
    const Ref each = gradient("unsqueeze", dim + 1);
    if (const std::optional<Spans> spans = SpansOf(call, sizes[dim], count, self.rank() - 1 - dim)) {
      const Ref shares = spans->inside("where.self", each / spans->length, each.Full({}, 0));
      gradient = each.Full(sizes, 0)("index_put_", IndicesAlong(dim, spans->places), shares, true);
      continue;
    }
    Exprs cut = each.sizes();
    cut[dim + 1] = FloorDiv(sizes[dim], count);
    gradient = (each / cut[dim + 1])("expand", cut).Reshape(sizes);
  }
  return AsPooled<kRank>(gradient, self);
}

// As in eager, the first maximum or the last NaN wins.
template <int kRank>
Argument AdaptiveMaxPool(const Parts& call) {
  const Ref self = call["self"];
  const int64_t first = FirstPooled(call, kRank);
  const Exprs counts = WindowCounts(call, kRank);
  const Exprs channel(self.sizes().begin() + first, self.sizes().end());
  Ref x = self.Wide();
  Ref places = self.Full({Product(channel)}, 0).Positions(0).Reshape(channel);
  for (int64_t i = kRank - 1; i >= 0; --i) {
    const std::optional<Spans> spans = SpansOf(call, channel[i], counts[i], 0);
    x = Cut(x, first + i, counts[i], spans);
    places = Cut(places, i, counts[i], spans);
  }
  Dims dims;
  for (int64_t i = 0; i < kRank; ++i) dims.push_back(first + 2 * i + 1);
  const Ref best = x("amax", dims, true);
  const Ref order = x("isnan")("where.self", places("neg"), places);
  const Ref wins = x("eq.Tensor", best)("logical_or", x("isnan"));
  const Ref place = wins("where.self", order, places.Full({}, Product(channel)))("amin", dims)("abs");
  return Argument::Tuple({AsPooled<kRank>(best("squeeze.dims", dims), self),
                          place.Fresh(DType::kInt64, kRank == 2 ? self.SuggestedOrder() : PlainOrder(self.rank()))});
}

// Zeros of these sizes, with each value at the place in its channel that the op's indices give.
Ref AtPooledPlaces(const Parts& call, const char* scatter, const Ref& values, const Exprs& sizes, int64_t rank) {
  const Ref indices = call["indices"];
  Require(indices.dtype() == DType::kInt64 && SameSizes(indices.sizes(), values.sizes(), call.shapes()) &&
              values.rank() == std::ssize(sizes),
          "its indices are unusual");
  const Ref whole = values.Full(sizes, 0);
  WithFlatChannels(whole, rank)(scatter, -1, WithFlatChannels(indices, rank), WithFlatChannels(values, rank));
  return whole;
}

template <int kRank>
Argument AdaptiveMaxPoolGradient(const Parts& call) {
  FirstPooled(call, kRank);
  const Ref sums = AtPooledPlaces(call, "scatter_add_", call.Float("grad_output").Wide(), call["self"].sizes(), kRank);
  return AsPooled<kRank>(sums, call["self"]);
}

template <int kRank>
Argument Unpooled(const Parts& call) {
  const Ref self = call["self"];
  Exprs sizes(self.sizes().begin(), self.sizes().begin() + FirstPooled(call, kRank));
  for (const Expr& size : WindowCounts(call, kRank)) sizes.push_back(size);
  Require(self.SuggestedOrder() == PlainOrder(self.rank()), "its channels are last");
  return AtPooledPlaces(call, "scatter_.src", self, sizes, kRank);
}

}  // namespace

DecompositionRows AdaptiveDecompositions() {
  return {
      {"_adaptive_avg_pool2d", "self output_size", AdaptiveAveragePool<2>},
      {"_adaptive_avg_pool3d", "self output_size", AdaptiveAveragePool<3>},
      {"_adaptive_avg_pool2d_backward", "grad_output self", AdaptiveAveragePoolGradient<2>},
      {"_adaptive_avg_pool3d_backward", "grad_output self", AdaptiveAveragePoolGradient<3>},
      {"adaptive_max_pool2d", "self output_size", AdaptiveMaxPool<2>},
      {"adaptive_max_pool3d", "self output_size", AdaptiveMaxPool<3>},
      {"adaptive_max_pool2d_backward", "grad_output self indices", AdaptiveMaxPoolGradient<2>},
      {"adaptive_max_pool3d_backward", "grad_output self indices", AdaptiveMaxPoolGradient<3>},
      {"max_unpool2d", "self indices output_size", Unpooled<2>},
      {"max_unpool3d", "self indices output_size stride padding", Unpooled<3>},
  };
}

}  // namespace matchstick::compiler
