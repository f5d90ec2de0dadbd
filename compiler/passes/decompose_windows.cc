// Pooling and its gradients. Each place in a small window is one sampling of the input, so they make one kernel with
// what comes before and after. A gradient gathers from the windows that cover an element, and so needs no scatter.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

// Larger windows make kernels that take long to build.
constexpr int64_t kMostTaps = 16;

// A window's course along one dimension.
struct Course {
  int64_t dim;
  int64_t length;
  int64_t stride;
  int64_t padding;
  Expr size;     // Of the input,
  Expr windows;  // and of the output.
};
using Window = std::vector<Course>;

Window WindowOf(const Parts& call, int64_t rank) {
  const Ref self = call.Float("self");
  Shapes& shapes = call.shapes();
  Require((self.rank() == rank + 1 || self.rank() == rank + 2) && self.fake().numel() != 0, "its sizes are unusual");
  Window window;
  int64_t taps = 1;
  for (int64_t i = 0, dim = self.rank() - rank; i < rank; ++i, ++dim) {
    const auto setting = [&](const char* name, int64_t otherwise) {
      const Dims values = call.Has(name) ? call.FixedList(name) : Dims();
      Require(values.size() <= 1 || std::ssize(values) == rank, "its settings do not suit its rank");
      return values.empty() ? otherwise : values[values.size() == 1 ? 0 : i];
    };
    const int64_t length = setting("kernel_size", 0);
    const int64_t stride = setting("stride", length);
    const int64_t padding = setting("padding", 0);
    Require(length > 0 && stride > 0 && padding >= 0 && padding <= length / 2, "its settings are not valid");
    Require(setting("dilation", 1) == 1 && (taps *= length) <= kMostTaps, "its window is dilated or large");
    const Expr size = self.sizes()[dim];
    Require(shapes.AtMost(length, size + (rank == 3 ? 0 : 2 * padding)), "its window is larger than its input");
    Expr windows = FloorDiv(size + 2 * padding - length + (call.Flag("ceil_mode") ? stride - 1 : 0), stride) + 1;
    if (call.Flag("ceil_mode") && shapes.AtMost(size + padding, (windows - 1) * stride)) windows = windows - 1;
    window.push_back({dim, length, stride, padding, size, shapes.AsSize(windows)});
  }
  return window;
}

using Tap = std::vector<Ref::Sampling>;

// Every combination of the steps along each dimension, with the last dimension changing fastest.
std::vector<Tap> Taps(const Window& window, const std::function<int64_t(const Course&)>& steps,
                      const std::function<Ref::Sampling(const Course&, int64_t step)>& sampling) {
  std::vector<Tap> taps(1);
  for (const Course& course : window) {
    std::vector<Tap> longer;
    for (const Tap& tap : taps) {
      for (int64_t step = 0; step < steps(course); ++step) longer.emplace_back(tap).push_back(sampling(course, step));
    }
    taps = std::move(longer);
  }
  return taps;
}

// For each output, the inputs in its window.
std::vector<Tap> ForwardTaps(const Window& window) {
  return Taps(window, &Course::length, [](const Course& course, int64_t step) {
    return Ref::Sampling{course.dim, course.windows, step - course.padding, course.stride};
  });
}

// For each input, the outputs whose windows may cover it.
std::vector<Tap> BackwardTaps(const Window& window) {
  return Taps(
      window, [](const Course& course) { return (course.length - 1) / course.stride + 1; },
      [](const Course& course, int64_t step) {
        return Ref::Sampling{course.dim, course.size, course.padding - step * course.stride, 1, course.stride};
      });
}

// `values` where the position is in [low, high), and else zero. The position lies in [least, most].
Ref Within(const Parts& call, Ref values, const Ref& position, const Expr& least, const Expr& most, const Expr& low,
           const Expr& high) {
  const Ref zero = values.Full({}, 0);
  const auto proved = [&](const Expr& gap) { return NeverNegative(call.shapes().Simplify(gap)); };
  if (!proved(least - low)) values = position("ge.Scalar", low)("where.self", values, zero);
  return proved(high - 1 - most) ? values : position("lt.Scalar", high)("where.self", values, zero);
}

// The sampling of `x`, with zeros in place of the elements that it lacks.
Ref SampleOrZero(const Parts& call, const Ref& x, const Tap& tap) {
  Ref values = x.Sample(tap);
  for (const Ref::Sampling& each : tap) {
    const Ref position = values.Positions(each.dim) * each.scale + each.offset;
    values = Within(call, values, position, each.offset, (each.size - 1) * each.scale + each.offset, 0,
                    x.sizes()[each.dim] * each.divisor);
  }
  return values;
}

Ref Total(const std::vector<Tap>& taps, const std::function<Ref(const Tap&)>& term) {
  Ref total = term(taps[0]);
  for (const Tap& tap : std::span(taps).subspan(1)) total = total + term(tap);
  return total;
}

// The position of each input among those of its channel.
Ref PlacesOf(const Parts& call, const Window& window) {
  const Ref self = call["self"];
  Exprs sizes(self.rank(), 1);
  for (const Course& course : window) sizes[course.dim] = course.size;
  return self.Full({Product(sizes)}, 0).Positions(0).Reshape(sizes);
}

// A place in the padding stands for the nearest element, which is in the same window. So the order of the elements is
// kept, and as in eager the first maximum or the last NaN wins.
template <int kRank>
Argument MaxPool(const Parts& call) {
  const Window window = WindowOf(call, kRank);
  const Ref self = call["self"];
  const Ref places = PlacesOf(call, window);
  const std::vector<Tap> taps = ForwardTaps(window);
  Ref best = self.Sample(taps[0]);
  Ref place = places.Sample(taps[0])("expand", best.sizes());
  for (const Tap& tap : std::span(taps).subspan(1)) {
    const Ref next = self.Sample(tap);
    const Ref wins = next("gt.Tensor", best)("logical_or", next("isnan"));
    best = wins("where.self", next, best);
    place = wins("where.self", places.Sample(tap), place);
  }
  const Dims order = self.SuggestedOrder();
  return Argument::Tuple({best.InFormatOf(self), place.Order() == order ? place("_to_copy", DType::kInt64)
                                                                        : place.Fresh(DType::kInt64, order)});
}

void ExpectPooledSizes(const Parts& call, const char* name, const Window& window) {
  Exprs sizes = call["self"].sizes();
  for (const Course& course : window) sizes[course.dim] = course.windows;
  Require(call[name].rank() == std::ssize(sizes), "its ranks differ");
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    call.ExpectEqual(call[name].sizes()[dim], sizes[dim], "the pooled sizes");
}

template <int kRank>
Argument MaxPoolGradient(const Parts& call) {
  const Window window = WindowOf(call, kRank);
  for (const char* name : {"grad_output", "indices"}) ExpectPooledSizes(call, name, window);
  const Ref gradient = call.Float("grad_output").Wide();
  const Ref places = PlacesOf(call, window);
  const Ref indices = call["indices"].To(places.dtype());
  const auto share = [&](const Tap& tap) {
    return indices.Sample(tap)("eq.Tensor", places)("where.self", SampleOrZero(call, gradient, tap),
                                                    gradient.Full({}, 0));
  };
  return Total(BackwardTaps(window), share).InFormatOf(call["self"]);
}

// `pooled` over the number of elements that each window counts.
Ref Averaged(const Parts& call, const Ref& pooled, const Window& window) {
  if (call.Has("divisor_override")) {
    Require(call.Fixed("divisor_override") != 0, "it divides by zero");
    return pooled / call.Fixed("divisor_override");
  }
  Ref count = pooled.Full({}, 1);
  for (const Course& course : window) {
    const int64_t counted = call.Flag("count_include_pad") ? course.padding : 0;
    const Ref start = pooled.Positions(course.dim) * course.stride - course.padding;
    const bool whole = counted == course.padding && !call.Flag("ceil_mode");
    count = whole
                ? count * course.length
                : count * ((start + course.length)("clamp_max", course.size + counted) - start("clamp_min", -counted));
  }
  return pooled / count;
}

template <int kRank>
Argument AveragePool(const Parts& call) {
  const Window window = WindowOf(call, kRank);
  const Ref x = call["self"].Wide();
  const Ref total = Total(ForwardTaps(window), [&](const Tap& tap) { return SampleOrZero(call, x, tap); });
  const Ref mean = Averaged(call, total, window);
  return kRank == 2 ? mean.InFormatOf(call["self"]) : mean.Fresh(call["self"].dtype());
}

template <int kRank>
Argument AveragePoolGradient(const Parts& call) {
  const Window window = WindowOf(call, kRank);
  ExpectPooledSizes(call, "grad_output", window);
  const Ref shares = Averaged(call, call.Float("grad_output").Wide(), window);
  const auto share = [&](const Tap& tap) {
    Ref values = SampleOrZero(call, shares, tap);
    for (size_t i = 0; i < tap.size(); ++i) {
      // How far into that window the element is. A window may end before the next one starts.
      const Course& course = window[i];
      const Expr back = course.padding - tap[i].offset;
      const Ref into = (values.Positions(course.dim) + course.padding)("remainder.Scalar", course.stride) + back;
      values = Within(call, values, into, back, back + course.stride - 1, 0, course.length);
    }
    return values;
  };
  const Ref total = Total(BackwardTaps(window), share);
  return kRank == 2 ? total.InFormatOf(call["self"]) : total.Fresh(call["self"].dtype());
}

}  // namespace

DecompositionRows WindowDecompositions() {
  constexpr const char* kMax = "self kernel_size stride padding dilation ceil_mode";
  constexpr const char* kMaxGradient = "grad_output self kernel_size stride padding dilation ceil_mode indices";
  constexpr const char* kAverage = "self kernel_size stride padding ceil_mode count_include_pad=True divisor_override";
  constexpr const char* kAverageGradient =
      "grad_output self kernel_size stride padding ceil_mode count_include_pad divisor_override";
  return {
      {"max_pool2d_with_indices", kMax, MaxPool<2>},
      {"max_pool3d_with_indices", kMax, MaxPool<3>},
      {"max_pool2d_with_indices_backward", kMaxGradient, MaxPoolGradient<2>},
      {"max_pool3d_with_indices_backward", kMaxGradient, MaxPoolGradient<3>},
      {"avg_pool2d", kAverage, AveragePool<2>},
      {"avg_pool3d", kAverage, AveragePool<3>},
      {"avg_pool2d_backward", kAverageGradient, AveragePoolGradient<2>},
      {"avg_pool3d_backward", kAverageGradient, AveragePoolGradient<3>},
  };
}

}  // namespace matchstick::compiler
