// Products with vectors, and sums of products, in terms of matrix products and reductions.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

// Floats of one dtype, with these ranks.
std::pair<Ref, Ref> Multiplicands(const Parts& call, const char* first, int64_t first_rank, const char* second,
                                  int64_t second_rank) {
  const Ref left = call.Float(first);
  const Ref right = call.Float(second);
  Require(left.rank() == first_rank && right.rank() == second_rank && left.dtype() == right.dtype(),
          "its ranks or dtypes are unusual");
  return {left, right};
}

// beta * self + alpha * product. With a beta of zero, not even a NaN of `self` counts.
Ref Accumulated(const Parts& call, const Ref& product, DType dtype) {
  Require(call["self"].dtype() == dtype, "its dtypes differ");
  const Ref self = call["self"].Wide()("expand", product.sizes());
  const Ref scaled = product.Wide() * call.Real("alpha");
  return (call.Real("beta") == 0 ? scaled : scaled + self * call.Real("beta")).Fresh(dtype);
}

Argument InnerProduct(const Parts& call) {
  const auto [left, right] = Multiplicands(call, "self", 1, "other", 1);
  call.ExpectEqual(left.sizes()[0], right.sizes()[0], "the lengths");
  return (left.Wide() * right.Wide())("sum").Fresh(left.dtype());
}

Ref TimesVector(const Parts& call, const char* name) {
  const auto [matrix, vector] = Multiplicands(call, name, 2, "vec", 1);
  call.ExpectEqual(matrix.sizes()[1], vector.sizes()[0], "the inner sizes");
  return (matrix.Wide() * vector.Wide())("sum.dim_IntList", 1);
}

// In a narrow dtype the product would be rounded before it is added to.
Ref BatchProduct(const Parts& call) {
  const auto [left, right] = Multiplicands(call, "batch1", 3, "batch2", 3);
  Require(Widened(left.dtype()) == left.dtype() && call.Real("alpha") != 0, "it is narrow, or leaves out its product");
  return left("bmm", right);
}

Argument AddedOuterProduct(const Parts& call) {
  const auto [left, right] = Multiplicands(call, "vec1", 1, "vec2", 1);
  Require(IsContiguous(call["self"].fake(), call.shapes()), "its strides are unusual");
  return Accumulated(call, left.Wide()("unsqueeze", 1) * right.Wide(), left.dtype());
}

Argument SumOfDiagonal(const Parts& call) {
  const Ref self = call["self"];
  Require(self.rank() == 2 && self.dtype() != DType::kBool, "it is no matrix of numbers");
  return self("diagonal")("sum");
}

Argument CrossProduct(const Parts& call) {
  const Ref self = call.Float("self");
  const Ref other = call.Float("other");
  const int64_t dim = call.Dim("dim", self.rank());
  Require(self.rank() > 0 && self.rank() == other.rank() && self.dtype() == other.dtype() &&
              call.shapes().Equal(self.sizes()[dim], 3) && call.shapes().Equal(other.sizes()[dim], 3),
          "its operands are unusual");
  const auto part = [&](const Ref& x, int64_t i) { return x.Wide()("slice.Tensor", dim, i % 3, i % 3 + 1); };
  Argument parts = Argument::Tuple({});
  for (int64_t i = 0; i < 3; ++i)
    parts.items.push_back(part(self, i + 1) * part(other, i + 2) - part(self, i + 2) * part(other, i + 1));
  return call.Apply("cat", {parts, Argument::Int(dim)}).Fresh(self.dtype());
}

}  // namespace

DecompositionRows AlgebraDecompositions() {
  return {
      {"dot vdot", "self other", InnerProduct},
      {"mv", "self vec", [](const Parts& call) { return TimesVector(call, "self").Fresh(call["self"].dtype()); }},
      {"addmv", "self mat vec beta=1 alpha=1",
       [](const Parts& call) { return Accumulated(call, TimesVector(call, "mat"), call["mat"].dtype()); }},
      {"baddbmm", "self batch1 batch2 beta=1 alpha=1",
       [](const Parts& call) { return Accumulated(call, BatchProduct(call), call["batch1"].dtype()); }},
      {"addbmm", "self batch1 batch2 beta=1 alpha=1",
       [](const Parts& call) {
         return Accumulated(call, BatchProduct(call)("sum.dim_IntList", 0), call["batch1"].dtype());
       }},
      {"addr", "self vec1 vec2 beta=1 alpha=1", AddedOuterProduct},
      {"trace", "self", SumOfDiagonal},
      {"linalg_cross", "self other dim=-1", CrossProduct},
  };
}

}  // namespace matchstick::compiler
