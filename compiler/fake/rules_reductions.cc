// Reductions to one value, and scans. Those with several steps, such as var and softmax, are decomposed into these.
#include <algorithm>

#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

Fake Reduced(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  const bool logical = call.op() == "any" || call.op() == "all";
  Require(!logical || !call.Has("dim") || !call.Ints("dim").empty(), "it reduces nothing");
  const Dims dims = call.ReducedDims("dim", self.rank());
  Exprs sizes;
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    if (!std::ranges::binary_search(dims, dim)) {
      sizes.push_back(self.sizes[dim]);
      continue;
    }
    Require(call.shapes().Less(0, self.sizes[dim]), "it reduces an empty dimension");
    if (call.Flag("keepdim")) sizes.emplace_back(1);
  }
  const DType dtype = logical && self.dtype == DType::kUInt8 ? self.dtype : ReductionDType(call);
  return Fake::Of(call.New(dtype, self.device, sizes));
}

Fake Scanned(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  const DType dtype = call.Get("dtype", IsFloating(self.dtype) ? self.dtype : DType::kInt64);
  const int64_t dim = call.Dim("dim", self.rank());
  Require(dtype != DType::kBool, "it gives bools");
  // One thread walks each row, which on a GPU is fast only if the rows lie side by side.
  Require(self.device.kind == Device::Kind::kCpu || self.rank() == 0 || self.strides[dim] != 1, "it runs along memory");
  return Fake::Of(call.New(dtype, self.device, self.sizes));
}

Fake ScannedFloats(const Call& call) {
  Require(IsFloating(call.Tensor("self").dtype), "it is not of floats");
  return Scanned(call);
}

}  // namespace

DType ReductionDType(const Call& call) {
  const DType own = call.Tensor("self").dtype;
  if (call.op() == "any" || call.op() == "all") return DType::kBool;
  const bool counts = (call.op() == "sum" || call.op() == "prod") && !IsFloating(own);
  const DType dtype = call.Get("dtype", counts ? DType::kInt64 : own);
  Require(call.op() != "mean" || IsFloating(dtype), "it is a mean of integers");
  return dtype;
}

RuleRows ReductionRules() {
  return {
      {"sum prod mean", "self dtype", Reduced},
      {"sum.dim_IntList prod.dim_int mean.dim", "self dim keepdim dtype", Reduced},
      {"cumsum cumprod", "self dim dtype", Scanned},
      {"/matchstick.running_maximum /matchstick.running_minimum", "self dim dtype", Scanned},
      {"logcumsumexp", "self dim", ScannedFloats},
      {"max min any all", "self", Reduced},
      {"amax amin any.dim any.dims all.dim all.dims", "self dim keepdim", Reduced},
  };
}

}  // namespace matchstick::compiler
