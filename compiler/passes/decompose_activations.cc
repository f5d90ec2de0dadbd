// Pointwise ops and their gradients, where they are more than one formula of their operands.
#include <cmath>
#include <numbers>

#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

std::pair<Ref, Ref> HalvesOf(const Parts& call) {
  const Ref x = call.Float("self").Wide();
  Require(x.rank() > 0, "it has no dimensions");
  const int64_t dim = call.Dim("dim", x.rank());
  const Expr half = FloorDiv(x.sizes()[dim], 2);
  call.ExpectEqual(2 * half, x.sizes()[dim], "the size and its two halves");
  return {x("slice.Tensor", dim, 0, half), x("slice.Tensor", dim, half, 2 * half)};
}

Argument Gated(const Parts& call) {
  const auto [value, gate] = HalvesOf(call);
  return (value * gate("sigmoid")).To(call["self"].dtype());
}

Argument GatedGradient(const Parts& call) {
  const auto [value, gate] = HalvesOf(call);
  const Ref open = gate("sigmoid");
  const Ref of_value = call.Float("grad_output").Wide() * open;
  const Ref of_gate = of_value * value * open("rsub.Scalar", 1);
  return call.Apply("cat", {Argument::Tuple({of_value, of_gate}), call.Raw("dim")}).Fresh(call["self"].dtype());
}

// On a CPU the second result is for eager's gradient, and on a GPU it is empty.
Argument LogSigmoid(const Parts& call) {
  const Ref self = call.Float("self");
  const Ref x = self.Wide();
  const Ref power = x("abs")("neg")("exp");
  const Ref kept = self.fake().device.kind == Device::Kind::kCpu ? power : x.Full({0}, 0);
  return Argument::Tuple({(x("clamp_max", 0) - power("log1p")).Fresh(self.dtype()), kept.Fresh(self.dtype())});
}

Argument LogSigmoidGradient(const Parts& call) {
  const Ref self = call.Float("self");
  return (call.Float("grad_output").Wide() * self.Wide()("neg")("sigmoid"))
      .Fresh(self.dtype(), call["grad_output"].Order());
}

Argument ContinuousElu(const Parts& call) {
  Require(call.Real("alpha") != 0, "it divides by zero");
  return call["self"]("elu", call.Real("alpha"), 1, 1 / call.Real("alpha"));
}

Argument EluGradient(const Parts& call) {
  const Ref gradient = call.Float("grad_output").Wide();
  const Ref x = call.Float("self_or_result").Wide();
  const double scale = call.Real("scale");
  const double depth = call.Real("alpha") * scale;
  const double input_scale = call.Real("input_scale");
  Require(!call.Flag("is_result") || call.Real("alpha") >= 0, "its result does not tell its operand");
  const Ref below = call.Flag("is_result") ? x + depth : (x * input_scale)("exp") * depth;
  const Ref slope = x("le.Scalar", 0)("where.self", below * input_scale, x.Full({}, scale));
  return (gradient * slope).To(call["grad_output"].dtype());
}

Argument LearntSlopeGradient(const Parts& call) {
  const Ref x = call.Float("self");
  const Ref gradient = call.Float("grad_output");
  const Ref positive = x("gt.Scalar", 0);
  return Argument::Tuple({positive("where.self", gradient, call["weight"] * gradient),
                          positive("where.self", x.Full({}, 0), x * gradient)});
}

Argument GammaDerivative(const Parts& call) {
  Require(call.Fixed("n") >= 0, "its order is negative");
  return call["self"]("/matchstick.polygamma", call.Fixed("n"));
}

Argument MultivariateLogGamma(const Parts& call) {
  constexpr int64_t kMostTerms = 16;
  const Ref x = call.Float("self").Wide();
  const int64_t terms = call.Fixed("p");
  Require(terms > 0 && terms <= kMostTerms, "its dimension is large or not valid");
  Ref sum = x("lgamma") + static_cast<double>(terms * (terms - 1)) * std::log(std::numbers::pi) / 4;
  for (int64_t term = 1; term < terms; ++term) sum = sum + (x - static_cast<double>(term) / 2)("lgamma");
  return sum.Fresh(call["self"].dtype());
}

}  // namespace

DecompositionRows ActivationDecompositions() {
  return {
      {"glu", "self dim=-1", Gated},
      {"glu_backward", "grad_output self dim", GatedGradient},
      {"log_sigmoid_forward", "self", LogSigmoid},
      {"log_sigmoid_backward", "grad_output self buffer", LogSigmoidGradient},
      {"celu", "self alpha=1", ContinuousElu},
      {"elu_backward", "grad_output alpha scale input_scale is_result self_or_result", EluGradient},
      {"polygamma", "n self", GammaDerivative},
      {"mvlgamma", "self p", MultivariateLogGamma},
      {"_prelu_kernel_backward", "grad_output self weight", LearntSlopeGradient},
  };
}

}  // namespace matchstick::compiler
