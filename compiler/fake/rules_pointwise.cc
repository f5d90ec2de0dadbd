// Pointwise ops: broadcasting, type promotion and the result's memory order. loops/formulas.cc says what they compute.
#include <array>

#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

enum Yield {
  kCommon,   // The operands' common dtype.
  kReal,     // The same, but the default dtype for integers.
  kTruth,    // bool, from operands of the common dtype.
  kLogical,  // bool, from operands that are each taken as true or false.
  kOwn,      // The dtype of `self`.
};

// The common dtypes that an op is lowered for.
enum Kinds {
  kBools = 1,
  kInts = 2,
  kSingles = 4,  // The floats whose arithmetic is in float32.
  kDoubles = 8,
  kFloats = kSingles | kDoubles,
  kNumbers = kInts | kFloats,
  kBits = kBools | kInts,
  kAny = kBits | kFloats,
};

struct PointwiseRow {
  const char* ops;
  const char* signature;
  Yield yield;
  Kinds kinds;
};

constexpr auto kPointwise = std::to_array<PointwiseRow>({
    {"add.Tensor add.Scalar", "self other | alpha=1", kCommon, kAny},
    {"sub.Tensor sub.Scalar rsub.Tensor rsub.Scalar", "self other | alpha=1", kCommon, kNumbers},
    {"mul.Tensor mul.Scalar maximum minimum fmax fmin", "self other", kCommon, kAny},
    {"div.Tensor div.Scalar true_divide.Tensor true_divide.Scalar atan2 copysign.Tensor copysign.Scalar xlogy.Tensor",
     "self other", kReal, kAny},
    {"div.Tensor_mode div.Scalar_mode", "self other | rounding_mode", kCommon, kNumbers},
    {"floor_divide remainder.Tensor remainder.Scalar remainder.Scalar_Tensor fmod.Tensor fmod.Scalar", "self other",
     kCommon, kNumbers},
    {"hypot logaddexp", "self other", kCommon, kFloats},
    {"pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar", "self exponent", kCommon, kNumbers},
    {"bitwise_and.Tensor bitwise_and.Scalar bitwise_or.Tensor bitwise_or.Scalar bitwise_xor.Tensor bitwise_xor.Scalar",
     "self other", kCommon, kBits},
    {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor "
     "bitwise_right_shift.Tensor_Scalar "
     "__lshift__.Tensor __lshift__.Scalar __rshift__.Tensor __rshift__.Scalar",
     "self other", kCommon, kInts},
    {"bitwise_not", "self", kCommon, kBits},
    {"eq.Tensor eq.Scalar ne.Tensor ne.Scalar lt.Tensor lt.Scalar le.Tensor le.Scalar gt.Tensor gt.Scalar ge.Tensor "
     "ge.Scalar",
     "self other", kTruth, kAny},
    {"isnan isinf signbit", "self", kTruth, kAny},
    {"logical_and logical_or logical_xor", "self other", kLogical, kAny},
    {"logical_not", "self", kLogical, kAny},
    {"neg abs sign sgn floor ceil trunc round relu", "self", kCommon, kNumbers},
    {"exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan asin acos atan sinh cosh tanh asinh acosh "
     "atanh erf erfc sigmoid",
     "self", kReal, kAny},
    {"frac silu mish hardsigmoid hardswish", "self", kCommon, kFloats},
    {"gelu", "self | approximate", kCommon, kFloats},
    {"elu", "self | alpha=1 scale=1 input_scale=1", kCommon, kFloats},
    {"leaky_relu", "self | negative_slope=0.01", kCommon, kFloats},
    {"softplus", "self | beta=1 threshold=20", kCommon, kFloats},
    {"hardtanh", "self | min_val=-1 max_val=1", kCommon, kFloats},
    {"threshold", "self | threshold value", kCommon, kFloats},
    {"nan_to_num", "self | nan posinf neginf", kCommon, kFloats},
    {"clamp clamp.Tensor", "self min max", kCommon, kNumbers},
    {"clamp_min clamp_min.Tensor", "self min", kCommon, kNumbers},
    {"clamp_max clamp_max.Tensor", "self max", kCommon, kNumbers},
    {"where.self", "condition self other", kCommon, kAny},
    {"masked_fill.Scalar masked_fill.Tensor", "self mask value", kOwn, kAny},
    {"lerp.Scalar lerp.Tensor", "self end weight", kCommon, kFloats},
    {"addcmul addcdiv", "self tensor1 tensor2 | value=1", kCommon, kFloats},
    {"sigmoid_backward tanh_backward", "grad_output output", kCommon, kFloats},
    {"silu_backward hardsigmoid_backward hardswish_backward", "grad_output self", kCommon, kFloats},
    {"gelu_backward", "grad_output self | approximate", kCommon, kFloats},
    {"threshold_backward", "grad_output self | threshold", kCommon, kFloats},
    {"hardtanh_backward", "grad_output self | min_val max_val", kCommon, kFloats},
    {"leaky_relu_backward", "grad_output self | negative_slope self_is_result", kCommon, kFloats},
    {"softplus_backward", "grad_output self | beta threshold", kCommon, kFloats},
    {"deg2rad rad2deg sinc special_entr", "self", kReal, kAny},
    {"logit", "self | eps", kReal, kAny},
    {"logit_backward", "grad_output self | eps", kCommon, kFloats},
    {"isposinf isneginf", "self", kTruth, kFloats},
    {"logaddexp2", "self other", kCommon, kFloats},
    {"special_xlog1py", "self other", kReal, kAny},
    {"_prelu_kernel", "self weight", kCommon, kFloats},
    {"mish_backward", "grad_output self", kCommon, kFloats},
    {"round.decimals", "self | decimals", kCommon, kFloats},
    {"angle", "self", kReal, kAny},
    {"heaviside", "self other", kCommon, kNumbers},
    {"erfinv", "self", kCommon, kSingles},
    {"lgamma digamma special_erfcx special_log_ndtr special_spherical_bessel_j0", "self", kReal, kAny},
    {"special_zeta", "self other", kReal, kAny},
    {"/matchstick.polygamma", "self | n", kReal, kAny},
    {"special_chebyshev_polynomial_t special_chebyshev_polynomial_u special_chebyshev_polynomial_v "
     "special_chebyshev_polynomial_w special_shifted_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_u "
     "special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w special_hermite_polynomial_h "
     "special_hermite_polynomial_he special_laguerre_polynomial_l special_legendre_polynomial_p",
     "self n", kReal, kAny},
    {"native_dropout_backward", "grad_output mask | scale", kCommon, kFloats},
});

const PointwiseRow& PointwiseRowOf(const Call& call) {
  static const auto& rows = *ByTarget<PointwiseRow>({{kPointwise.begin(), kPointwise.end()}});
  return rows.at(call.node().target);
}

bool IsMask(const std::string& name) { return name == "condition" || name == "mask"; }

std::vector<std::string> GivenOperands(const Call& call) {
  std::vector<std::string> names;
  for (size_t i = 0; i < call.signature().operands; ++i) {
    if (const std::string& name = call.signature().parameters[i].name; call.Has(name)) names.push_back(name);
  }
  return names;
}

// Tensors with dimensions outrank those without, which outrank numbers. A lower rank counts only if it is of a higher
// category: float over integer over bool.
DType CommonDType(const Call& call) {
  std::array<std::optional<DType>, 3> ranks;
  for (const std::string& name : GivenOperands(call)) {
    if (IsMask(name)) continue;
    const bool tensor = call.IsTensor(name);
    DType dtype = tensor ? call.Tensor(name).dtype : call.Scalar(name).dtype;
    if (!tensor && dtype == DType::kFloat64) dtype = call.graph().context().default_dtype;
    std::optional<DType>& rank = ranks[tensor ? static_cast<int>(call.Tensor(name).rank() > 0) + 1 : 0];
    rank = Promote(rank.value_or(dtype), dtype);
  }
  std::optional<DType> common;
  for (const std::optional<DType>& rank : ranks) {
    if (rank) common = common && !CanCast(*common, *rank) ? Promote(*common, *rank) : *rank;
  }
  Require(common.has_value(), "it has no operands");
  return *common;
}

Fake Pointwise(const Call& call) {
  const Yield yield = PointwiseRowOf(call).yield;
  const DType dtype = OperandDType(call);
  if (yield == kOwn) call.RequireFits("value", dtype);
  for (const char* bound : {"min", "max", "min_val", "max_val"}) call.RequireFits(bound, dtype);
  std::vector<FakeTensor> operands;
  Exprs sizes;
  for (const std::string& name : GivenOperands(call)) {
    if (!call.IsTensor(name)) {
      const Number number = call.Scalar(name);
      Require(!IsInteger(dtype) || !number.whole.is_constant() || Holds(dtype, number.whole.constant()),
              "a number does not fit its dtype");
      continue;
    }
    FakeTensor operand = call.Tensor(name);
    Require(!IsMask(name) || operand.dtype == DType::kBool, "its mask is not bool");
    Require(operands.empty() || operand.device == operands[0].device, "its operands are on several devices");
    // On the CPU eager first makes a dense copy of an operand that it must convert.
    if (operand.dtype != dtype && !IsMask(name) && operand.device.kind == Device::Kind::kCpu) {
      operand.strides = DenseStrides(operand.sizes, OrderOf(operand, call.shapes()));
    }
    sizes = Broadcast(sizes, operand.sizes, call.shapes());
    operands.push_back(std::move(operand));
  }
  Require(!operands.empty(), "it has no tensor");
  for (const Keyword& parameter : std::span(call.signature().parameters).subspan(call.signature().operands)) {
    if (call.Raw(parameter.name).kind == Argument::Kind::kNode && !call.IsTensor(parameter.name))
      call.Scalar(parameter.name);
  }
  if (call.op() == "threshold_backward" || call.op() == "leaky_relu_backward" || call.op() == "rsub")
    std::ranges::reverse(operands);
  const bool plain = call.op() == "masked_fill" || call.node().target.ends_with("pow.Scalar");
  return Fake::Of(call.New(yield == kTruth ? DType::kBool : dtype, operands[0].device, sizes,
                           plain ? PlainOrder(std::ssize(sizes)) : OrderOf(sizes, operands, call.shapes())));
}

}  // namespace

DType OperandDType(const Call& call) {
  const PointwiseRow& row = PointwiseRowOf(call);
  if (row.yield == kLogical) return DType::kBool;
  if (row.yield == kOwn) return call.Tensor("self").dtype;
  const DType common = CommonDType(call);
  const Kinds kind = IsFloating(common) ? (common == DType::kFloat64 ? kDoubles : kSingles)
                                        : (common == DType::kBool ? kBools : kInts);
  if ((row.kinds & kind) == 0) throw Unsupported("it is not lowered for " + Name(common));
  const bool real = row.yield == kReal || (call.op() == "div" && !call.Has("rounding_mode"));
  return real && !IsFloating(common) ? call.graph().context().default_dtype : common;
}

RuleRows PointwiseRules() {
  RuleRows rows;
  for (const PointwiseRow& row : kPointwise) rows.push_back({row.ops, row.signature, Pointwise});
  return rows;
}

}  // namespace matchstick::compiler
