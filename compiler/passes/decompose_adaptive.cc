// Adaptive pooling, and unpooling. Each pooled dimension is cut into its windows, by a view where they are all of one
// length and otherwise by a table of places.
#include <algorithm>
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

// Uneven windows are gathered, which fills vectors only along the channels. So those are then made the last dimension.
class PoolingFrame {
 public:
  PoolingFrame(const Parts& call, const Exprs& counts)
      : channels_(FirstPooled(call, std::ssize(counts)) - 1), order_(PlainOrder(call["self"].rank())) {
    for (size_t i = 0; i < counts.size(); ++i) {
      Require(counts[i] != 0, "it is empty");
      moved_ |= !call.shapes().Equal(Mod(call["self"].sizes()[channels_ + 1 + i], counts[i]), 0);
    }
    if (moved_) std::rotate(order_.begin() + channels_, order_.begin() + channels_ + 1, order_.end());
  }

  Ref Enter(const Ref& x) const { return moved_ ? x("permute", order_).Fresh(Widened(x.dtype())) : x.Wide(); }
  Ref Leave(const Ref& x) const {
    Dims back(order_.size());
    for (int64_t dim = 0; dim < std::ssize(order_); ++dim) back[order_[dim]] = dim;
    return x("permute", back);
  }
  // The first dimension that is pooled, and the number of those after the last.
  int64_t first() const { return channels_ + (moved_ ? 0 : 1); }
  int64_t after() const { return moved_ ? 1 : 0; }

 private:
  const int64_t channels_;
  Dims order_;
  bool moved_ = false;
};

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
  const Exprs counts = WindowCounts(call, kRank);
  const PoolingFrame frame(call, counts);
  Ref x = frame.Enter(call["self"]);
  Dims even;
  for (int64_t i = 0; i < kRank; ++i) {
    const int64_t dim = frame.first() + i + std::ssize(even);
    const std::optional<Spans> spans = SpansOf(call, x.sizes()[dim], counts[i], kRank - 1 - i + frame.after());
    x = Cut(x, dim, counts[i], spans);
    if (spans)
      x = (spans->inside("where.self", x, x.Full({}, 0)).Sum({dim + 1}) / spans->length)("squeeze.dim", dim + 1);
    if (!spans) even.push_back(dim + 1);
  }
  return AsPooled<kRank>(frame.Leave(even.empty() ? x : x("mean.dim", even)), call["self"]);
}

template <int kRank>
Argument AdaptiveAveragePoolGradient(const Parts& call) {
  const Ref self = call["self"];
  const int64_t first = FirstPooled(call, kRank);
  Ref gradient = call.Float("grad_output").Wide();
  Require(gradient.rank() == self.rank(), "its ranks differ");
  for (int64_t dim = 0; dim < first; ++dim) call.ExpectEqual(gradient.sizes()[dim], self.sizes()[dim], "the channels");
  const PoolingFrame frame(call, {gradient.sizes().begin() + first, gradient.sizes().end()});
  gradient = frame.Enter(gradient);
  for (int64_t i = kRank - 1; i >= 0; --i) {
    const int64_t dim = frame.first() + i;
    Exprs sizes = gradient.sizes();
    const Expr count = std::exchange(sizes[dim], self.sizes()[first + i]);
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
  return AsPooled<kRank>(frame.Leave(gradient), self);
}

// As in eager, the first maximum or the last NaN wins.
template <int kRank>
Argument AdaptiveMaxPool(const Parts& call) {
  const Ref self = call["self"];
  const Exprs counts = WindowCounts(call, kRank);
  const PoolingFrame frame(call, counts);
  const Exprs channel(self.sizes().end() - kRank, self.sizes().end());
  Ref x = frame.Enter(self);
  Ref places = self.Full({Product(channel)}, 0).Positions(0).Reshape(channel);
  Dims dims;
  for (int64_t i = kRank - 1; i >= 0; --i) {
    const std::optional<Spans> spans = SpansOf(call, channel[i], counts[i], 0);
    x = Cut(x, frame.first() + i, counts[i], spans);
    places = Cut(places, i, counts[i], spans);
    dims.push_back(frame.first() + 2 * i + 1);
  }
  if (frame.after() > 0) places = places("unsqueeze", -1);
  const Ref best = x("amax", dims, true);
  const Ref order = x("isnan")("where.self", places("neg"), places);
  const Ref wins = x("eq.Tensor", best)("logical_or", x("isnan"));
  const Ref place = wins("where.self", order, places.Full({}, Product(channel)))("amin", dims)("abs");
  return Argument::Tuple(
      {AsPooled<kRank>(frame.Leave(best("squeeze.dims", dims)), self),
       frame.Leave(place).Fresh(DType::kInt64, kRank == 2 ? self.SuggestedOrder() : PlainOrder(self.rank()))});
}

// Zeros of these sizes, with each value at the place in its channel that the op's indices give.
Ref AtPooledPlaces(const Parts& call, const char* scatter, const Ref& values, const Exprs& sizes, int64_t rank) {
  const Ref indices = call["indices"];
  Require(indices.dtype() == DType::kInt64 && SameSizes(indices.sizes(), values.sizes(), call.shapes()) &&
              values.rank() == std::ssize(sizes),
          "its indices are unusual");
  Ref whole = values.Full(sizes, 0);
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
