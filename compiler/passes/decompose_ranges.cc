// New tensors whose elements follow from their positions.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

Argument UnitMatrix(const Parts& call) {
  const Argument sizes = Argument::Tuple({call.Raw("n"), call.Raw(call.Has("m") ? "m" : "n")});
  const Ref zeros =
      call.Apply("zeros", {sizes, call.Raw("dtype"), call.Raw("layout"), call.Raw("device"), call.Raw("pin_memory")});
  return zeros.Positions(0)("eq.Tensor", zeros.Positions(1)).Fresh(zeros.dtype());
}

// Each half counts from its own end, so that both ends are exact. The last bit can decide a comparison, so it is
// rounded as in eager: the bounds and a linear step are float32, and a multiplication and an addition round once.
Argument EvenlySpaced(const Parts& call) {
  const Expr steps = call.Int("steps");
  Require(call.shapes().Less(1, steps), "it has fewer than two steps");
  const Ref like = call.Apply("zeros", {Argument::Tuple({call.Raw("steps")}), call.Raw("dtype"), call.Raw("layout"),
                                        call.Raw("device"), call.Raw("pin_memory")});
  Require(like.dtype() == DType::kFloat32, "it is not of float32");
  const Ref position = like.Positions(0).To(DType::kFloat64);
  const auto bound = [&](const char* name) {
    if (!call.IsTensor(name)) return like.Full({}, call.Raw(name));
    Require(call[name].rank() == 0, "a bound has dimensions");
    return call[name].To(DType::kFloat32);
  };
  const Ref start = bound("start").To(DType::kFloat64), end = bound("end").To(DType::kFloat64);
  const Ref step =
      ((end - start).To(DType::kFloat32).To(call.Has("base") ? DType::kFloat64 : DType::kFloat32) / (steps - 1))
          .To(DType::kFloat64);
  const Ref values = position("lt.Scalar", FloorDiv(steps, 2))("where.self", start + step * position,
                                                               end + step * (position - (steps - 1)));
  return (call.Has("base") ? call.Apply("pow.Scalar", {call.Raw("base"), values}) : values).Fresh(like.dtype());
}

}  // namespace

DecompositionRows RangeDecompositions() {
  return {
      {"eye", "n dtype layout device pin_memory", UnitMatrix},
      {"eye.m", "n m dtype layout device pin_memory", UnitMatrix},
      {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor",
       "start end steps dtype layout device pin_memory", EvenlySpaced},
      {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor",
       "start end steps base=10 dtype layout device pin_memory", EvenlySpaced},
  };
}

}  // namespace matchstick::compiler
