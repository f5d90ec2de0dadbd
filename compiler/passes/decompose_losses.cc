// Losses, forward and backward.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

enum LossReduction { kEach, kMeanOfAll, kSumOfAll };

// The targets, with a last dimension of size 1 to stand against the classes.
struct Classes {
  Ref counted;  // False where the target is ignored.
  Ref index;
  Ref weight;
};

Classes ClassesOf(const Parts& call) {
  const Ref self = call.Float("self");
  Require((self.rank() == 1 || self.rank() == 2) && call["target"].rank() == self.rank() - 1, "its ranks are unusual");
  Require(call["target"].dtype() == DType::kInt64, "its target is not int64");
  if (self.rank() == 2) call.ExpectEqual(self.sizes()[0], call["target"].sizes()[0], "the batches of input and target");
  const Ref target = call["target"]("unsqueeze", -1);
  const Ref counted = target("ne.Scalar", call.Int("ignore_index"));
  const Ref index = counted("where.self", target, target.Full({}, 0));
  if (!call.Has("weight")) return {counted, index, counted.To(Widened(self.dtype()))};
  const Ref weight = call["weight"].Wide()("expand", self.sizes())("gather", -1, index);
  return {counted, index, counted("where.self", weight, weight.Full({}, 0))};
}

Argument NegativeLogLikelihood(const Parts& call) {
  const Classes classes = ClassesOf(call);
  const Ref self = call["self"];
  const Ref picked = self("gather", -1, classes.index).Wide();
  const Ref each = classes.counted("where.self", picked("neg") * classes.weight, picked.Full({}, 0));
  const int64_t reduction = call.Fixed("reduction");
  if (reduction == kEach && self.rank() == 2)
    return Argument::Tuple({each("squeeze.dim", -1).Fresh(self.dtype()), self.Full({}, 0)});
  const Ref total = classes.weight("sum");
  const Ref loss = reduction == kMeanOfAll ? each("sum") / total : each("sum");
  return Argument::Tuple({loss.Fresh(self.dtype()), total.Fresh(self.dtype())});
}

Argument NegativeLogLikelihoodGradient(const Parts& call) {
  const Classes classes = ClassesOf(call);
  const Ref self = call["self"];
  Ref gradient = call["grad_output"].Wide()("unsqueeze", -1);
  if (call.Fixed("reduction") == kMeanOfAll) gradient = gradient / call["total_weight"].Wide();
  const Ref zero = gradient.Full({}, 0);
  const Ref share = classes.counted("where.self", gradient("neg") * classes.weight, zero);
  const Ref positions = self.Positions(self.rank() - 1);
  return positions("eq.Tensor", classes.index.To(positions.dtype()))("where.self", share, zero).Fresh(self.dtype());
}

Ref Residual(const Parts& call) {
  Require(call["self"].dtype() == call["target"].dtype(), "its dtypes differ");
  return call.Float("self").Wide() - call["target"].Wide();
}

Argument SquaredError(const Parts& call) {
  const Ref residual = Residual(call);
  const Ref each = residual * residual;
  const int64_t reduction = call.Fixed("reduction");
  return (reduction == kEach ? each : each(reduction == kMeanOfAll ? "mean" : "sum")).To(call["self"].dtype());
}

Argument SquaredErrorGradient(const Parts& call) {
  const Ref each = Residual(call) * 2 * call["grad_output"].Wide();
  return (call.Fixed("reduction") == kMeanOfAll ? each / each.fake().numel() : each).Fresh(call["self"].dtype());
}

}  // namespace

DecompositionRows LossDecompositions() {
  return {
      {"nll_loss_forward", "self target weight reduction ignore_index", NegativeLogLikelihood},
      {"nll_loss_backward", "grad_output self target weight reduction ignore_index total_weight",
       NegativeLogLikelihoodGradient},
      {"mse_loss", "self target reduction=1", SquaredError},
      {"mse_loss_backward", "grad_output self target reduction", SquaredErrorGradient},
  };
}

}  // namespace matchstick::compiler
