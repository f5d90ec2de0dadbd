// Losses, forward and backward.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

enum LossReduction { kEach, kMeanOfAll, kSumOfAll };

// The targets, with a dimension of size 1 to stand against the classes.
struct Classes {
  int64_t dim;
  Ref counted;  // False where the target is ignored.
  Ref index;
  Ref weight;
};

template <bool kImages>
Classes ClassesOf(const Parts& call) {
  const Ref self = call.Float("self");
  Require(
      (kImages ? self.rank() == 4 : self.rank() == 1 || self.rank() == 2) && call["target"].rank() == self.rank() - 1,
      "its ranks are unusual");
  Require(call["target"].dtype() == DType::kInt64, "its target is not int64");
  const int64_t along = std::min<int64_t>(self.rank() - 1, 1);
  const Ref target = call["target"]("unsqueeze", along);
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    if (dim != along) call.ExpectEqual(self.sizes()[dim], target.sizes()[dim], "the sizes of input and target");
  }
  const Ref counted = target("ne.Scalar", call.Int("ignore_index"));
  const Ref index = counted("where.self", target, target.Full({}, 0));
  if (!call.Has("weight")) return {along, counted, index, counted.To(Widened(self.dtype()))};
  const Ref weights = call["weight"].Wide().Reshape(self.Positions(along).sizes());
  const Ref weight = weights("expand", self.sizes())("gather", along, index);
  return {along, counted, index, counted("where.self", weight, weight.Full({}, 0))};
}

template <bool kImages>
Argument NegativeLogLikelihood(const Parts& call) {
  const Classes classes = ClassesOf<kImages>(call);
  const Ref self = call["self"];
  const Ref picked = self("gather", classes.dim, classes.index).Wide();
  const Ref each = classes.counted("where.self", picked("neg") * classes.weight, picked.Full({}, 0));
  const int64_t reduction = call.Fixed("reduction");
  if (reduction == kEach && self.rank() > 1)
    return Argument::Tuple({each("squeeze.dim", classes.dim).Fresh(self.dtype()), self.Full({}, 0)});
  const Ref total = classes.weight("sum");
  const Ref loss = reduction == kMeanOfAll ? each("sum") / total : each("sum");
  return Argument::Tuple({loss.Fresh(self.dtype()), total.Fresh(self.dtype())});
}

template <bool kImages>
Argument NegativeLogLikelihoodGradient(const Parts& call) {
  const Classes classes = ClassesOf<kImages>(call);
  const Ref self = call["self"];
  Ref gradient = call["grad_output"].Wide();
  if (gradient.rank() > 0 && gradient.rank() + 1 == self.rank()) gradient = gradient("unsqueeze", classes.dim);
  if (call.Fixed("reduction") == kMeanOfAll) gradient = gradient / call["total_weight"].Wide();
  const Ref zero = gradient.Full({}, 0);
  const Ref share = classes.counted("where.self", gradient("neg") * classes.weight, zero);
  const Ref positions = self.Positions(classes.dim);
  const Ref result = positions("eq.Tensor", classes.index.To(positions.dtype()))("where.self", share, zero);
  return result.Fresh(self.dtype());
}

Ref Residual(const Parts& call) {
  Require(call["self"].dtype() == call["target"].dtype(), "its dtypes differ");
  return call.Float("self").Wide() - call["target"].Wide();
}

Ref ReducedLoss(const Parts& call, const Ref& each) {
  const int64_t reduction = call.Fixed("reduction");
  return (reduction == kEach ? each : each(reduction == kMeanOfAll ? "mean" : "sum")).To(call["self"].dtype());
}

// From the slope of each element's loss.
Ref LossGradient(const Parts& call, const Ref& slope) {
  const Ref each = slope * call["grad_output"].Wide();
  return (call.Fixed("reduction") == kMeanOfAll ? each / each.fake().numel() : each).Fresh(call["self"].dtype());
}

Argument SquaredError(const Parts& call) {
  const Ref residual = Residual(call);
  return ReducedLoss(call, residual * residual);
}

// Huber's loss is the smooth L1 loss times the width of its square part.
double SquarePart(const Parts& call) {
  Require(call.Real("width") > 0, "it has no square part");
  return call.Real("width");
}

template <bool kHuber>
Argument SmoothError(const Parts& call) {
  const double width = SquarePart(call);
  const Ref size = Residual(call)("abs");
  const Ref each = size("lt.Scalar", width)("where.self", size * size * (0.5 / width), size - 0.5 * width);
  return ReducedLoss(call, kHuber ? each * width : each);
}

template <bool kHuber>
Argument SmoothErrorGradient(const Parts& call) {
  const double width = SquarePart(call);
  const Ref slope = Residual(call)("clamp", -width, width);
  return LossGradient(call, kHuber ? slope : slope / width);
}

Argument LogisticLoss(const Parts& call) {
  const Ref x = call.Float("self").Wide();
  const Ref target = call.Float("target").Wide();
  Require(call["self"].dtype() == call["target"].dtype() && SameSizes(x.sizes(), target.sizes(), call.shapes()),
          "its dtypes or sizes differ");
  Ref log_share = x("clamp_max", 0) - x("abs")("neg")("exp")("log1p");
  if (call.Has("pos_weight")) log_share = log_share * ((call["pos_weight"].Wide() - 1) * target + 1);
  const Ref each = target("rsub.Scalar", 1) * x - log_share;
  return ReducedLoss(call, call.Has("weight") ? each * call["weight"].Wide() : each);
}

Argument SoftMargin(const Parts& call) {
  return ReducedLoss(call, (call.Float("self").Wide() * call.Float("target").Wide())("neg")("exp")("log1p"));
}

Argument SoftMarginGradient(const Parts& call) {
  const Ref against = call.Float("target").Wide()("neg");
  return LossGradient(call, against * (against * call["self"].Wide())("sigmoid"));
}

}  // namespace

DecompositionRows LossDecompositions() {
  constexpr const char* kLikelihood = "self target weight reduction ignore_index";
  constexpr const char* kLikelihoodGradient = "grad_output self target weight reduction ignore_index total_weight";
  return {
      {"nll_loss_forward", kLikelihood, NegativeLogLikelihood<false>},
      {"nll_loss2d_forward", kLikelihood, NegativeLogLikelihood<true>},
      {"nll_loss_backward", kLikelihoodGradient, NegativeLogLikelihoodGradient<false>},
      {"nll_loss2d_backward", kLikelihoodGradient, NegativeLogLikelihoodGradient<true>},
      {"mse_loss", "self target reduction=1", SquaredError},
      {"mse_loss_backward", "grad_output self target reduction",
       [](const Parts& call) { return LossGradient(call, Residual(call) * 2); }},
      {"smooth_l1_loss", "self target reduction=1 width=1", SmoothError<false>},
      {"huber_loss", "self target reduction=1 width=1", SmoothError<true>},
      {"smooth_l1_loss_backward", "grad_output self target reduction width", SmoothErrorGradient<false>},
      {"huber_loss_backward", "grad_output self target reduction width", SmoothErrorGradient<true>},
      {"soft_margin_loss", "self target reduction=1", SoftMargin},
      {"soft_margin_loss_backward", "grad_output self target reduction", SoftMarginGradient},
      {"binary_cross_entropy_with_logits", "self target weight pos_weight reduction=1", LogisticLoss},
  };
}

}  // namespace matchstick::compiler
