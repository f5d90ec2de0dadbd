// Reductions of several steps: softmax, variance, norms of vectors, and the positions of extremes.
#include <cmath>

#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

// From a result that kept its reduced dimensions.
Ref Finished(const Parts& call, const Ref& result, const Dims& dims, DType dtype) {
  return (call.Flag("keepdim") || dims.empty() ? result : result("squeeze.dims", dims)).Fresh(dtype);
}

Argument Softmax(const Parts& call) {
  const Ref self = call.Float("self");
  const Dims dims = call.ReducedDims("dim", self.rank());
  const DType dtype = call.Get("dtype", call.Flag("half_to_float") ? DType::kFloat32 : self.dtype());
  const Ref x = self.To(dtype).Wide();
  const Ref top = x("amax", dims, true);
  const Ref shifted = x - top;
  if (call.op() == "_log_softmax") return (shifted - shifted("exp").Sum(dims)("log")).Fresh(dtype);
  const Ref powers = shifted("exp");
  const Ref shares = powers * powers.Sum(dims)("reciprocal");
  if (call.op() == "_softmax") return shares.Fresh(dtype);
  return top("eq.Scalar", -HUGE_VAL)("where.self", x.Full({}, 0), shares).Fresh(dtype);
}

Argument SoftmaxGradient(const Parts& call) {
  const Ref gradient = call.Float("grad_output").Wide();
  const Ref output = call.Float("output").Wide();
  const Dims dims = call.ReducedDims("dim", output.rank());
  const Ref result = call.op() == "_softmax_backward_data" ? output * (gradient - (gradient * output).Sum(dims))
                                                           : gradient - output("exp") * gradient.Sum(dims);
  return result.Fresh(call.Get("input_dtype", DType::kUnknown));
}

Argument LogSumExp(const Parts& call) {
  const Ref x = call.Float("self").Wide();
  const Dims dims = call.ReducedDims("dim", x.rank());
  const Ref top = x("amax", dims, true);
  const Ref shift = top("isinf")("where.self", x.Full({}, 0), top);
  return Finished(call, (x - shift)("exp").Sum(dims)("log") + shift, dims, call["self"].dtype());
}

// Two passes, since the mean of squares less the square of the mean can lose every digit.
template <bool kRoot, bool kWithMean>
Argument Variance(const Parts& call) {
  // On a CPU eager works in float64, where the squares of floats cannot overflow.
  const Ref self = call.Float("self");
  const Ref x = self.fake().device.kind == Device::Kind::kCpu ? self.To(DType::kFloat64) : self.Wide();
  const DType dtype = call["self"].dtype();
  const Dims dims = call.ReducedDims("dim", x.rank());
  const double correction = call.Real("correction", 1);
  Require(correction == std::trunc(correction) && std::abs(correction) < 1e15, "its correction is a fraction");
  const Expr freedom = x.Count(dims) - static_cast<int64_t>(correction);
  Require(call.shapes().Less(0, freedom), "it has no degrees of freedom");
  const Ref mean = x.Mean(dims);
  const Ref deviation = x - mean;
  const Ref variance = (deviation * deviation).Sum(dims) / freedom;
  const Ref spread = Finished(call, kRoot ? variance("sqrt") : variance, dims, dtype);
  return kWithMean ? Argument::Tuple({spread, Finished(call, mean, dims, dtype)}) : spread;
}

// It keeps the reduced dimensions.
Ref NormOf(const Ref& x, const Dims& dims, double order) {
  Require(x.Count(dims) != 1, "it is of single elements");
  if (order == 2) return (x * x).Sum(dims)("sqrt");
  if (order == 0) return x("ne.Scalar", 0).To(x.dtype()).Sum(dims);
  if (std::isinf(order)) return x("abs")(order > 0 ? "amax" : "amin", dims, true);
  return x("abs")("pow.Tensor_Scalar", order).Sum(dims)("pow.Tensor_Scalar", 1 / order);
}

Argument VectorNorm(const Parts& call) {
  const DType dtype = call.Get("dtype", call.Float("self").dtype());
  Require(Promote(dtype, call["self"].dtype()) == dtype, "it narrows");
  const Ref x = call["self"].To(dtype).Wide();
  const Dims dims = call.ReducedDims("dim", x.rank());
  return Finished(call, NormOf(x, dims, call.Real("ord", 2)), dims, dtype);
}

Argument Renormalised(const Parts& call) {
  const Ref x = call.Float("self").Wide();
  const double limit = call.Real("maxnorm");
  Require(x.rank() > 1 && call.Real("p") > 0 && limit >= 0, "its rank or its settings are not valid");
  Dims dims = PlainOrder(x.rank());
  dims.erase(dims.begin() + call.Dim("dim", x.rank()));
  const Ref norm = NormOf(x, dims, call.Real("p"));
  const Ref factor = norm("gt.Scalar", limit)("where.self", x.Full({}, limit) / (norm + 1e-7), x.Full({}, 1));
  return (x * factor).Fresh(call["self"].dtype());
}

// The last position so far that holds the extreme, or a NaN.
template <bool kLargest>
Argument RunningExtreme(const Parts& call) {
  const Ref self = call["self"];
  Require(self.rank() > 0 && self.dtype() != DType::kBool, "it has no dimensions, or is of bools");
  const int64_t dim = call.Dim("dim", self.rank());
  const Ref best = self(kLargest ? "/matchstick.running_maximum" : "/matchstick.running_minimum", dim, self.dtype());
  const Ref positions = self.Positions(dim);
  const Ref hits = self("eq.Tensor", best)("logical_or", self("isnan"))("where.self", positions, positions.Full({}, 0));
  return Argument::Tuple({best, hits("/matchstick.running_maximum", dim)});
}

// The first position that holds the extreme. A NaN is the extreme wherever there is one.
template <bool kLargest, bool kWithValue>
Argument Extreme(const Parts& call) {
  const Ref self = call["self"];
  Require(self.rank() > 0 && self.dtype() != DType::kBool, "it has no dimensions, or is of bools");
  const Ref x = call.Has("dim") ? self : self.Flat();
  const Dims dims = call.ReducedDims("dim", x.rank());
  const Ref extreme = x(kLargest ? "amax" : "amin", dims, true);
  const Ref positions = x.Positions(dims[0]);
  const Ref hit = x("eq.Tensor", extreme)("logical_or", x("isnan"));
  const Ref first = hit("where.self", positions, positions.Full({}, x.sizes()[dims[0]] - 1))("amin", dims, true);
  const Ref index = Finished(call, first, dims, DType::kInt64);
  if (!call.Has("dim") && call.Flag("keepdim")) return index.Reshape(Exprs(self.rank(), 1));
  return !kWithValue ? index : Argument::Tuple({Finished(call, extreme, dims, x.dtype()), index});
}

Argument BothExtremes(const Parts& call) {
  const Ref self = call["self"];
  const Dims dims = call.ReducedDims("dim", self.rank());
  return Argument::Tuple({Finished(call, self("amin", dims, true), dims, self.dtype()),
                          Finished(call, self("amax", dims, true), dims, self.dtype())});
}

Argument SumOfNumbers(const Parts& call) {
  const Ref self = call.Float("self");
  const Ref numbers = self("isnan")("where.self", self.Full({}, 0), self);
  return numbers("sum.dim_IntList", call.Raw("dim"), call.Flag("keepdim"), call.Raw("dtype"));
}

}  // namespace

DecompositionRows StatisticDecompositions() {
  return {
      {"_softmax _log_softmax", "self dim half_to_float", Softmax},
      {"_safe_softmax", "self dim dtype", Softmax},
      {"_softmax_backward_data _log_softmax_backward_data", "grad_output output dim input_dtype", SoftmaxGradient},
      {"logsumexp", "self dim keepdim", LogSumExp},
      {"var.correction", "self dim correction keepdim", Variance<false, false>},
      {"std.correction", "self dim correction keepdim", Variance<true, false>},
      {"var_mean.correction", "self dim correction keepdim", Variance<false, true>},
      {"std_mean.correction", "self dim correction keepdim", Variance<true, true>},
      {"linalg_vector_norm", "self ord=2 dim keepdim dtype", VectorNorm},
      {"norm.ScalarOpt_dim", "self ord dim keepdim", VectorNorm},
      {"dist", "self other p=2",
       [](const Parts& call) { return (call["self"] - call["other"])("linalg_vector_norm", call.Raw("p")); }},
      {"renorm", "self p dim maxnorm", Renormalised},
      {"cummax", "self dim", RunningExtreme<true>},
      {"cummin", "self dim", RunningExtreme<false>},
      {"aminmax", "self dim keepdim", BothExtremes},
      {"nansum", "self dim keepdim dtype", SumOfNumbers},
      {"count_nonzero count_nonzero.dim_IntList", "self dim",
       [](const Parts& call) { return call["self"]("ne.Scalar", 0)("sum.dim_IntList", call.Raw("dim")); }},
      {"argmax", "self dim keepdim", Extreme<true, false>},
      {"argmin", "self dim keepdim", Extreme<false, false>},
      {"max.dim", "self dim keepdim", Extreme<true, true>},
      {"min.dim", "self dim keepdim", Extreme<false, true>},
  };
}

}  // namespace matchstick::compiler
