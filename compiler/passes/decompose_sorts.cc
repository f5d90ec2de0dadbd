// Sorts, top-k, medians and searches. What is worked out is positions, and the values are gathered from those. On a CPU
// a routine finds them. On a GPU each element of a short row counts those that come before it.
#include <bit>

#include "compiler/passes/choices.h"
#include "compiler/passes/decomposition.h"
#include "compiler/passes/passes.h"

namespace matchstick::compiler {
namespace {

constexpr int64_t kLongestCountedRow = 256;
constexpr int64_t kShortestRadixSort = 1 << 15;
constexpr int64_t kMostComparedMembers = 32;

// A tensor as rows along the dimension that is sorted.
class SortedRows {
 public:
  SortedRows(const Parts& call, const Ref& self, bool descending)
      : call_(call),
        self_(self),
        dim_(call.Has("dim") ? call.Dim("dim", self.rank()) : 0),
        descending_(descending),
        on_gpu_(call.graph().context().IsGpu(self.fake().device)) {
    Require(self.rank() > 0 && self.fake().numel() != 0, "it has no dimensions, or is empty");
    Require(call.shapes().AtMost(length(), on_gpu_ ? kLongestCountedRow : INT32_MAX), "its rows are long");
  }

  const Expr& length() const { return self_.sizes()[dim_]; }
  int64_t dim() const { return dim_; }

  // The positions of each row's first elements.
  Ref First(const Expr& count, Ordering ordering) const {
    return Back(on_gpu_ ? Counted().Slice(1, 0, count) : FromRoutine(Spell({}), count, ordering));
  }

  // The position of the element that would come at `rank`, which broadcasts against the rows.
  Ref At(const Ref& rank) const {
    Exprs sizes = self_.sizes();
    sizes[dim_] = 1;
    const Ref ranks = AsRows(rank.To(DType::kInt64)("expand", sizes));
    return Back(on_gpu_ ? Counted()("gather", 1, ranks) : FromRoutine(ranks, 1, Ordering::kStable));
  }

 private:
  Ref AsRows(const Ref& x) const { return x("transpose.int", dim_, -1).Reshape({-1, x.sizes()[dim_]}); }
  Ref Keys() const { return AsRows(self_.To(self_.dtype() == DType::kBool ? DType::kInt32 : Widened(self_.dtype()))); }

  Ref Back(const Ref& rows) const {
    Exprs sizes = self_("transpose.int", dim_, -1).sizes();
    sizes.back() = rows.sizes()[1];
    return rows.Reshape(sizes)("transpose.int", dim_, -1);
  }

  Ref FromRoutine(const Argument& ranks, const Expr& count, Ordering ordering) const {
    const Ref keys = Keys();
    const Exprs sizes = {keys.sizes()[0], call_.shapes().AsSize(count)};
    const FakeTensor positions = {.dtype = DType::kInt64, .sizes = sizes, .strides = ContiguousStrides(sizes)};
    return call_.Of(CallRoutine(call_.builder(), kOrderTarget, {keys, ranks},
                                {static_cast<double>(descending_), static_cast<double>(ordering)},
                                Fake::Of(positions)));
  }

  Ref Counted() const {
    const Ref keys = Keys();
    const Ref own = keys("unsqueeze", 2), other = keys("unsqueeze", 1);
    const auto less = [](const Ref& a, const Ref& b) {
      return a("lt.Tensor", b)("logical_or", b("isnan")("logical_and", a("isnan")("logical_not")));
    };
    const Ref ahead = descending_ ? less(own, other) : less(other, own);
    const Ref behind = descending_ ? less(other, own) : less(own, other);
    const Ref earlier = other.Positions(2)("lt.Tensor", own.Positions(1));
    const Ref ranks = earlier("where.self", behind("logical_not"), ahead)("sum.dim_IntList", 2, false, DType::kInt32);
    const Ref positions = keys.Positions(1).To(DType::kInt64)("expand", keys.sizes());
    return positions("new_empty", keys.sizes())("scatter_.src", 1, ranks, positions);
  }

  const Parts& call_;
  const Ref self_;
  const int64_t dim_;
  const bool descending_;
  const bool on_gpu_;
};

Argument WithValues(const Ref& self, int64_t dim, const Ref& positions, const Dims& order) {
  return Argument::Tuple(
      {self("gather", dim, positions).Fresh(self.dtype(), order), positions.Fresh(DType::kInt64, order)});
}

Argument Sorted(const Parts& call) {
  const Ref self = call["self"];
  const SortedRows rows(call, self, call.Flag("descending"));
  Require(self.rank() > 1 || IsFloating(self.dtype()) || call.shapes().Less(rows.length(), kShortestRadixSort),
          "LibTorch sorts so many integers faster");
  const Ref positions = rows.First(rows.length(), call.Flag("stable") ? Ordering::kStable : Ordering::kUnstable);
  return WithValues(self, rows.dim(), positions, self.Order());
}

Argument TopK(const Parts& call) {
  const Ref self = call["self"];
  const SortedRows rows(call, self, call.Flag("largest"));
  const Expr count = call.Int("k");
  Require(call.shapes().Less(0, count) && call.shapes().AtMost(count, rows.length()), "its k is 0 or out of range");
  Require(self.dtype() != DType::kBool, "it is of bools");
  const Ref positions = rows.First(count, call.Flag("sorted") ? Ordering::kTop : Ordering::kLooseTop);
  return WithValues(self, rows.dim(), positions, PlainOrder(self.rank()));
}

// NaNs come last. Unless they are to be skipped, the first of them is the median.
template <bool kSkipsNans>
Argument Median(const Parts& call) {
  Require(call["self"].dtype() != DType::kBool, "it is of bools");
  const Ref self = call.Has("dim") ? call["self"] : call["self"].Flat();
  const SortedRows rows(call, self, /*descending=*/false);
  const Ref numbers = self("isnan")("logical_not").Sum({rows.dim()});
  const Ref middle = (numbers - 1)("clamp_min", 0)("bitwise_right_shift.Tensor_Scalar", 1);
  const Ref rank = kSkipsNans ? middle : numbers("lt.Scalar", rows.length())("where.self", numbers, middle);
  Argument results = WithValues(self, rows.dim(), rows.At(rank), PlainOrder(self.rank()));
  for (Argument& result : results.items) {
    if (!call.Flag("keepdim")) result = call.Of(result)("squeeze.dim", rows.dim());
  }
  return call.Has("dim") ? results : results.items[0];
}

// A binary search, with as many steps as the longest sequence of its class needs.
Argument Searched(const Parts& call) {
  Ref sequence = call["sequence"];
  const Ref self = call["self"];
  const std::string side = call.Has("side") ? call.Raw("side").text : (call.Flag("right") ? "right" : "left");
  Require(side == "right" || (side == "left" && !call.Flag("right")), "its side is not valid");
  Require(sequence.rank() == 1 || (sequence.rank() > 1 && sequence.rank() == self.rank() && call.op() != "bucketize"),
          "its ranks are unusual");
  Require(!call.Has("sorter") && sequence.dtype() == self.dtype() && self.dtype() != DType::kBool,
          "it has a sorter, or its dtypes are unusual");
  for (int64_t dim = 0; dim + 1 < sequence.rank(); ++dim)
    call.ExpectEqual(sequence.sizes()[dim], self.sizes()[dim], "the sizes of sequences and values");
  const Expr length = sequence.sizes().back();
  const int steps = std::bit_width(static_cast<uint64_t>(call.shapes().Hint(length)));
  Require(steps > 0 && steps < 31 && call.shapes().Less(length, int64_t{1} << steps), "it is empty or long");
  Ref start = sequence.Positions(0).Full(self.sizes(), 0).To(DType::kInt32);
  Ref end = start + length;
  for (int step = 0; step < steps; ++step) {
    const Ref middle = (start + end)("bitwise_right_shift.Tensor_Scalar", 1);
    const Ref place = middle("clamp_max", length - 1);
    const Ref probe =
        sequence.rank() == 1 ? sequence("index.Tensor", IndicesAlong(0, place)) : sequence("gather", -1, place);
    const Ref lower = probe(side == "right" ? "gt.Tensor" : "ge.Tensor", self);
    start = lower("where.self", start, (middle + 1)("minimum", end));
    end = lower("where.self", middle, end);
  }
  return start.Fresh(call.Flag("out_int32") ? DType::kInt32 : DType::kInt64);
}

Argument IsMember(const Parts& call) {
  const Ref elements = call["elements"];
  const Ref members = call["test_elements"].Flat();
  Require(elements.dtype() == members.dtype() && elements.dtype() != DType::kBool &&
              call.shapes().AtMost(members.sizes()[0], kMostComparedMembers),
          "its dtypes are unusual, or it has many members");
  const Ref found = elements("unsqueeze", -1)("eq.Tensor", members)("any.dim", -1);
  return (call.Flag("invert") ? found("logical_not") : found).Fresh(DType::kBool);
}

}  // namespace

DecompositionRows SortDecompositions() {
  return {
      {"sort", "self dim=-1 descending", Sorted},
      {"sort.stable", "self stable dim=-1 descending", Sorted},
      {"topk", "self k dim=-1 largest=True sorted=True", TopK},
      {"median median.dim", "self dim keepdim", Median<false>},
      {"nanmedian nanmedian.dim", "self dim keepdim", Median<true>},
      {"searchsorted.Tensor", "sequence self out_int32 right side sorter", Searched},
      {"bucketize.Tensor", "self sequence out_int32 right", Searched},
      {"isin.Tensor_Tensor", "elements test_elements assume_unique invert", IsMember},
  };
}

}  // namespace matchstick::compiler
