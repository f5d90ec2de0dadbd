// Layer, group, batch and weight normalisation, forward and backward.
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

struct Moments {
  Ref mean;
  Ref centred;
  Ref variance;
};

Moments MomentsOf(const Ref& x, const Dims& dims) {
  Require(x.fake().numel() != 0, "it is empty");
  const Ref mean = x.Mean(dims);
  const Ref centred = x - mean;
  return {mean, centred, (centred * centred).Mean(dims)};
}

Dims Without(int64_t rank, int64_t kept) {
  Dims dims = PlainOrder(rank);
  dims.erase(dims.begin() + kept);
  return dims;
}

Ref Parameter(const Parts& call, const char* name, const Exprs& sizes) {
  return call.Float(name).Wide().Reshape(sizes);
}

Ref Weighted(const Parts& call, const Ref& x, const Exprs& sizes) {
  return call.Has("weight") ? x * Parameter(call, "weight", sizes) : x;
}
Ref Biased(const Parts& call, const Ref& x, const Exprs& sizes) {
  return call.Has("bias") ? x + Parameter(call, "bias", sizes) : x;
}

// On the CPU the saved statistics have the parameters' dtype.
DType StatisticsDType(const Parts& call) {
  const FakeTensor input = call.Tensor("input");
  if (input.device.kind != Device::Kind::kCpu) return Widened(input.dtype);
  for (const char* name : {"weight", "bias", "running_mean"}) {
    if (call.Has(name)) return call.Tensor(name).dtype;
  }
  return input.dtype;
}

DType ParameterDType(const Parts& call) { return call.Tensor(call.Has("weight") ? "weight" : "input").dtype; }

// The gradient of what was normalised over `dims`, from that of its normal form.
Ref ThroughNormalising(const Ref& gradient, const Ref& normal, const Ref& rstd, const Dims& dims) {
  return (gradient - gradient.Mean(dims) - normal * (gradient * normal).Mean(dims)) * rstd;
}

struct LayerDims {
  Dims outer;
  Dims inner;
  Exprs sizes;  // Of the inner ones.
};

LayerDims LayerDimsOf(const Parts& call) {
  const FakeTensor input = call.Tensor("input");
  LayerDims dims = {.sizes = call.Sizes("normalized_shape")};
  const int64_t first = input.rank() - std::ssize(dims.sizes);
  if (first < 0 || dims.sizes.empty()) throw ShapeError("the normalized shape is not the end of the input's");
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    (dim < first ? dims.outer : dims.inner).push_back(dim);
    if (dim >= first) call.ExpectEqual(input.sizes[dim], dims.sizes[dim - first], "the input and the normalized shape");
  }
  return dims;
}

Argument LayerNorm(const Parts& call) {
  const Ref input = call.Float("input");
  const LayerDims dims = LayerDimsOf(call);
  const Moments moments = MomentsOf(input.Wide(), dims.inner);
  const Ref rstd = (moments.variance + call.Real("eps"))("rsqrt");
  const Ref output = Biased(call, Weighted(call, moments.centred * rstd, dims.sizes), dims.sizes);
  return Argument::Tuple(
      {output.Fresh(input.dtype()), moments.mean.Fresh(StatisticsDType(call)), rstd.Fresh(StatisticsDType(call))});
}

Argument LayerNormGradient(const Parts& call) {
  const Ref input = call.Float("input");
  const LayerDims dims = LayerDimsOf(call);
  const Ref gradient = call.Float("grad_out").Wide();
  const Ref rstd = call["rstd"].Wide();
  const Ref normal = (input.Wide() - call["mean"].Wide()) * rstd;
  Argument results = Argument::Tuple({3, Spell({})});
  const auto summed = [&](const Ref& x, const char* like) {
    return x.Sum(dims.outer).Reshape(dims.sizes).Fresh(call[like].dtype());
  };
  if (call.Wants(1)) results.items[1] = summed(gradient * normal, "weight");
  if (call.Wants(2)) results.items[2] = summed(gradient, "bias");
  if (call.Wants(0))
    results.items[0] =
        ThroughNormalising(Weighted(call, gradient, dims.sizes), normal, rstd, dims.inner).Fresh(input.dtype());
  return results;
}

struct GroupSizes {
  Exprs grouped;  // Batch, group, channel in the group, position.
  Exprs parameters;
  Exprs statistics;
};

GroupSizes GroupSizesOf(const Parts& call) {
  const Expr groups = call.Fixed("group");
  const Expr channels = FloorDiv(call.Int("C"), groups);
  return {{call.Int("N"), groups, channels, call.Int("HxW")}, {groups, channels, 1}, {call.Int("N"), groups, 1, 1}};
}

Dims GroupNormOrder(const Ref& input) {
  return input.fake().device.kind == Device::Kind::kCpu ? input.SuggestedOrder() : PlainOrder(input.rank());
}

Argument GroupNorm(const Parts& call) {
  const Ref input = call.Float("input");
  const GroupSizes sizes = GroupSizesOf(call);
  const Moments moments = MomentsOf(input.Wide().Reshape(sizes.grouped), {2, 3});
  const Ref rstd = (moments.variance + call.Real("eps"))("rsqrt");
  const Ref output = Biased(call, Weighted(call, moments.centred * rstd, sizes.parameters), sizes.parameters);
  const DType dtype = input.fake().device.kind == Device::Kind::kCpu ? StatisticsDType(call) : input.dtype();
  const auto saved = [&](const Ref& x) { return x.Reshape({sizes.grouped[0], sizes.grouped[1]}).Fresh(dtype); };
  return Argument::Tuple(
      {output.Reshape(input.sizes()).Fresh(input.dtype(), GroupNormOrder(input)), saved(moments.mean), saved(rstd)});
}

// Both sums over positions serve all three gradients.
Argument GroupNormGradient(const Parts& call) {
  const Ref input = call.Float("input");
  const GroupSizes sizes = GroupSizesOf(call);
  const Ref gradient = call.Float("grad_out").Wide().Reshape(sizes.grouped);
  const Ref rstd = Parameter(call, "rstd", sizes.statistics);
  const Ref normal = (input.Wide().Reshape(sizes.grouped) - Parameter(call, "mean", sizes.statistics)) * rstd;
  const Ref plain = gradient.Sum({3});
  const Ref along = (gradient * normal).Sum({3});
  Argument results = Argument::Tuple({3, Spell({})});
  if (call.Wants(0)) {
    const auto mean = [&](const Ref& sums) {
      return Weighted(call, sums, sizes.parameters).Sum({2}) / normal.Count({2, 3});
    };
    const Ref result = (Weighted(call, gradient, sizes.parameters) - mean(plain) - normal * mean(along)) * rstd;
    results.items[0] = result.Reshape(input.sizes()).Fresh(input.dtype(), GroupNormOrder(input));
  }
  if (call.Wants(1)) results.items[1] = along.Sum({0}).Reshape({call.Int("C")}).Fresh(ParameterDType(call));
  if (call.Wants(2)) results.items[2] = plain.Sum({0}).Reshape({call.Int("C")}).Fresh(ParameterDType(call));
  return results;
}

Exprs PerChannel(const Ref& input) {
  Require(input.rank() >= 2, "it has no channels");
  Exprs sizes(input.rank(), 1);
  sizes[1] = input.sizes()[1];
  return sizes;
}

Argument BatchNorm(const Parts& call) {
  const Ref input = call.Float("input");
  const Ref x = input.Wide();
  const Exprs sizes = PerChannel(input);
  const Dims dims = Without(input.rank(), 1);
  const bool training = call.Flag("training");
  const auto stored = [&] {
    const Ref mean = Parameter(call, "running_mean", sizes);
    return Moments{mean, x - mean, Parameter(call, "running_var", sizes)};
  };
  const Moments moments = training ? MomentsOf(x, dims) : stored();
  const Ref rstd = (moments.variance + call.Real("eps"))("rsqrt");
  const Ref output = Biased(call, moments.centred * Weighted(call, rstd, sizes), sizes);
  const bool saves = training || input.fake().device.kind != Device::Kind::kCpu;
  const auto saved = [&](const Ref& value) {
    return (saves ? value.Reshape({sizes[1]}) : x.Full({0}, 0)).Fresh(StatisticsDType(call));
  };
  Argument results = Argument::Tuple({output.InFormatOf(input), saved(moments.mean), saved(rstd)});

  const auto update = [&](const char* name, const Ref& seen) {
    Ref running = call[name];
    if (training)
      running = running.Wide() * (1 - call.Real("momentum")) + seen.Reshape({sizes[1]}) * call.Real("momentum");
    if (call.op() == "_native_batch_norm_legit_functional") {
      results.items.push_back(running.Fresh(call[name].dtype()));
    } else if (training) {
      call[name]("copy_", running);
    }
  };
  if (call.Has("running_mean")) {
    update("running_mean", moments.mean);
    update("running_var", moments.variance * x.Count(dims) / (x.Count(dims) - 1));
  }
  return results;
}

Argument BatchNormGradient(const Parts& call) {
  const Ref input = call.Float("input");
  const Exprs sizes = PerChannel(input);
  const Dims dims = Without(input.rank(), 1);
  const bool training = call.Flag("train");
  const Ref gradient = call.Float("grad_out").Wide();
  const Ref centred = input.Wide() - Parameter(call, training ? "save_mean" : "running_mean", sizes);
  const Ref rstd = training ? Parameter(call, "save_invstd", sizes)
                            : (Parameter(call, "running_var", sizes) + call.Real("eps"))("rsqrt");
  const Ref plain = gradient.Sum(dims);
  const Ref along = (gradient * centred).Sum(dims) * rstd;
  Argument results = Argument::Tuple({3, Spell({})});
  if (call.Wants(0)) {
    const Expr count = input.Count(dims);
    const Ref through = training ? gradient - plain / count - centred * (along * rstd / count) : gradient;
    results.items[0] = (through * Weighted(call, rstd, sizes)).InFormatOf(input);
  }
  if (call.Wants(1)) results.items[1] = along.Reshape({sizes[1]}).Fresh(ParameterDType(call));
  if (call.Wants(2)) results.items[2] = plain.Reshape({sizes[1]}).Fresh(ParameterDType(call));
  return results;
}

Argument WeightNorm(const Parts& call) {
  const Ref v = call.Float("v").Wide();
  const Ref g = call.Float("g").Wide();
  const Ref norms = (v * v).Sum(Without(v.rank(), call.Dim("dim", v.rank())))("sqrt");
  const Ref output = v * (g.Reshape(norms.sizes()) / norms);
  return Argument::Tuple({output.Fresh(call["v"].dtype()), norms.Reshape(g.sizes()).Fresh(g.dtype())});
}

Argument WeightNormGradient(const Parts& call) {
  const Ref gradient = call.Float("grad_w").Wide();
  const Ref v = call.Float("saved_v").Wide();
  const Ref along = (gradient * v).Sum(Without(v.rank(), call.Dim("dim", v.rank())));
  const Ref norms = Parameter(call, "saved_norms", along.sizes());
  const Ref of_v = (gradient - v * (along / (norms * norms))) * (Parameter(call, "saved_g", along.sizes()) / norms);
  return Argument::Tuple({of_v.Fresh(call["saved_v"].dtype()),
                          (along / norms).Reshape(call["saved_g"].sizes()).Fresh(call["saved_g"].dtype())});
}

}  // namespace

DecompositionRows NormDecompositions() {
  return {
      {"native_layer_norm", "input normalized_shape weight bias eps", LayerNorm},
      {"native_layer_norm_backward", "grad_out input normalized_shape mean rstd weight bias output_mask",
       LayerNormGradient},
      {"native_group_norm", "input weight bias N C HxW group eps", GroupNorm},
      {"native_group_norm_backward", "grad_out input mean rstd weight N C HxW group output_mask", GroupNormGradient},
      {"native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional",
       "input weight bias running_mean running_var training momentum eps", BatchNorm},
      {"_native_batch_norm_legit.no_stats", "input weight bias training momentum eps", BatchNorm},
      {"_native_batch_norm_legit_no_training", "input weight bias running_mean running_var momentum eps", BatchNorm},
      {"native_batch_norm_backward",
       "grad_out input weight running_mean running_var save_mean save_invstd train eps output_mask", BatchNormGradient},
      {"_weight_norm_interface", "v g dim=0", WeightNorm},
      {"_weight_norm_interface_backward", "grad_w saved_v saved_g saved_norms dim", WeightNormGradient},
  };
}

}  // namespace matchstick::compiler
