// New tensors: copies, conversions, constants and ranges.
#include <cmath>

#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

Dims OrderFor(const Call& call, const std::optional<FakeTensor>& model, int64_t rank) {
  const MemoryFormat format = call.Get("memory_format", model ? MemoryFormat::kPreserve : MemoryFormat::kContiguous);
  if (format == MemoryFormat::kContiguous) return PlainOrder(rank);
  if (format == MemoryFormat::kPreserve) {
    Require(model.has_value(), "it has no format to preserve");
    return OrderOf(*model, call.shapes());
  }
  if (rank != (format == MemoryFormat::kChannelsLast ? 4 : 5))
    throw ShapeError("that memory format needs another rank");
  return ChannelsLastOrder(rank);
}

// Takes what is not said from `self` if there is one, and else the dtype given.
FakeTensor Created(const Call& call, const Exprs& sizes, DType dtype, bool like) {
  call.Get("layout", Strided());
  for (const char* number : {"s", "fill_value"}) {
    if (call.Has(number)) call.Scalar(number);
  }
  Require(!call.Flag("pin_memory"), "it pins memory");
  const std::optional<FakeTensor> self = call.Has("self") ? std::optional(call.Tensor("self")) : std::nullopt;
  dtype = call.Get("dtype", self ? self->dtype : dtype);
  call.RequireFits("fill_value", dtype);
  const Device device = call.Get("device", self ? self->device : Device());
  FakeTensor dense = call.New(dtype, device, sizes, OrderFor(call, like ? self : std::nullopt, std::ssize(sizes)));
  if (!call.Has("stride")) return dense;
  const Exprs strides = call.Ints("stride");
  Require(strides.size() == sizes.size(), "there are not as many strides as sizes");
  for (const Expr& stride : strides) Require(call.shapes().AtMost(0, stride), "a stride is negative");
  return call.graph().NewTensor(dtype, device, sizes, strides);
}

Fake Like(const Call& call) { return Fake::Of(Created(call, call.Tensor("self").sizes, DType::kUnknown, true)); }

Fake Copied(const Call& call) {
  Fake copy = Like(call);
  Require(copy.tensor.device == call.Tensor("self").device, "it moves between devices");
  return copy;
}

Fake Sized(const Call& call) {
  DType dtype = call.Has("fill_value") ? call.Scalar("fill_value").dtype : DType::kFloat64;
  if (dtype == DType::kFloat64) dtype = call.graph().context().default_dtype;
  return Fake::Of(Created(call, call.Has("size") ? call.Sizes("size") : Exprs(), dtype, false));
}

Fake Range(const Call& call) {
  const Number start = call.Scalar("start", 0);
  const Number end = call.Scalar("end");
  const Number step = call.Scalar("step", 1);
  const bool whole = start.dtype == DType::kInt64 && end.dtype == DType::kInt64 && step.dtype == DType::kInt64;
  const DType dtype = call.Get("dtype", whole ? DType::kInt64 : call.graph().context().default_dtype);
  Require(dtype != DType::kBool && (whole || IsFloating(dtype)), "its bounds do not suit its dtype");
  Expr count;
  if (whole) {
    const int64_t by = call.shapes().Fix(step.whole);
    const Expr span = (end.whole - start.whole) * (by < 0 ? -1 : 1);
    if (by == 0 || call.shapes().Less(span, 0)) throw ShapeError("the step does not lead from start to end");
    count = call.shapes().AsSize(FloorDiv(span - 1, std::abs(by)) + 1);
  } else {
    const double steps = std::ceil((call.Real("end") - call.Real("start", 0)) / call.Real("step", 1));
    Require(steps > 0 && steps < 1e18, "it is empty or endless");
    count = static_cast<int64_t>(steps);
  }
  return Fake::Of(Created(call, {count}, dtype, false));
}

}  // namespace

RuleRows CopyRules() {
  return {
      {"clone", "self memory_format", Copied},
      {"lift_fresh_copy", "self", Copied},
      {"_to_copy", "self dtype layout device pin_memory non_blocking memory_format", Copied},
  };
}

RuleRows FillRules() {
  return {
      {"empty.memory_format", "size dtype layout device pin_memory memory_format", Sized},
      {"empty_strided", "size stride dtype layout device pin_memory", Sized},
      {"zeros ones", "size dtype layout device pin_memory", Sized},
      {"full", "size fill_value dtype layout device pin_memory", Sized},
      {"scalar_tensor", "s dtype layout device pin_memory", Sized},
      {"new_empty new_zeros new_ones", "self size dtype layout device pin_memory", Sized},
      {"new_empty_strided", "self size stride dtype layout device pin_memory", Sized},
      {"new_full", "self size fill_value dtype layout device pin_memory", Sized},
      {"empty_like zeros_like ones_like", "self dtype layout device pin_memory memory_format", Like},
      {"full_like", "self fill_value dtype layout device pin_memory memory_format", Like},
      {"arange", "end dtype layout device pin_memory", Range},
      {"arange.start", "start end dtype layout device pin_memory", Range},
      {"arange.start_step", "start end step=1 dtype layout device pin_memory", Range},
  };
}

}  // namespace matchstick::compiler
