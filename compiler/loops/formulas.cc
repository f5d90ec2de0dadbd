#include "compiler/loops/formulas.h"

#include <cmath>
#include <numbers>

#include "absl/strings/str_split.h"
#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

// An op's arguments, in the dtype that it computes in.
struct FormulaTerms {
  // A number is rounded to the operands' dtype first, as in comparisons.
  Value operator[](const char* name) const {
    const Value value =
        call.IsTensor(name) ? element(call.Tensor(name)).To(dtype) : ValueOfNumber(body, call.Scalar(name), dtype);
    return value.To(Widened(dtype));
  }
  // A number keeps the precision of the arithmetic.
  Value Precise(const char* name) const {
    return call.IsTensor(name) || !IsFloating(dtype) ? (*this)[name]
                                                     : ValueOfNumber(body, call.Scalar(name), Widened(dtype));
  }
  // And on the CPU so does a tensor without dimensions that scales the other, as a loss scale does.
  Value Factor() const {
    const bool lone = floating() && call.IsTensor("other") && call.Tensor("other").rank() == 0 &&
                      call.Tensor("other").device == Device();
    return lone ? element(call.Tensor("other")).To(Widened(dtype)) : Precise("other");
  }
  Value Mask(const char* name) const { return element(call.Tensor(name)); }
  Value self() const { return (*this)["self"]; }
  Value other() const { return (*this)["other"]; }
  Value gradient() const { return (*this)["grad_output"]; }
  Value zero() const { return body.Real(Widened(dtype), 0); }
  bool floating() const { return IsFloating(dtype); }

  const Call& call;
  Body& body;
  const std::function<Value(const FakeTensor&)>& element;
  DType dtype;
};

Value Exp(Value x) { return Apply("exp", {x}); }
Value Tanh(Value x) { return Apply("tanh", {x}); }
Value Abs(Value x) { return Apply("magnitude", {x}); }
Value IsNan(Value x) { return Unequal(x, x); }
Value Sigmoid(Value x) { return 1 / (1 + Exp(-x)); }
// These two yield a NaN if either operand is one.
Value Larger(Value a, Value b) { return a.dtype() == DType::kBool ? a | b : Apply("maximum", {a, b}); }
Value Smaller(Value a, Value b) { return a.dtype() == DType::kBool ? a & b : Apply("minimum", {a, b}); }
Value Between(Value x, double low, double high) { return Smaller(Larger(x, x.Like(low)), x.Like(high)); }

Value Scaled(const FormulaTerms& t, const char* name, const char* factor) {
  return t.call.Raw(factor) == Argument::Int(1) ? t.Precise(name) : t.Precise(name) * t.Precise(factor);
}

bool SignsDiffer(const FormulaTerms& t) { return t.dtype != DType::kUInt8; }

Value Leftover(const FormulaTerms& t, bool floored) {
  const Value divisor = t.other();
  const Value rest = Apply(t.floating() ? "fmod" : "remainder_checked", {t.self(), divisor});
  if (!floored || !SignsDiffer(t)) return rest;
  return Select(Unequal(rest, t.zero()) & ((rest < 0) ^ (divisor < 0)), rest + divisor, rest);
}

// Python's rule, as c10::div_floor_floating has it: floor(a / b) can be one too large.
Value FlooredQuotient(const FormulaTerms& t) {
  const Value a = t.self();
  const Value b = t.Factor();
  const Value rest = Apply(t.floating() ? "fmod" : "remainder_checked", {a, b});
  const Value exact = t.floating() ? (a - rest) / b : Apply("divide_checked", {a, b});
  const Value quotient = Select(Unequal(rest, t.zero()) & ((rest < 0) ^ (b < 0)), exact - 1, exact);
  if (!t.floating()) return quotient;
  const Value floor = Apply("floor", {quotient});
  const Value nearest = Select(quotient - floor > 0.5, floor + 1, floor);
  return Select(Equal(b, t.zero()), a / b,
                Select(Equal(quotient, t.zero()), Apply("copysign", {t.zero(), a / b}), nearest));
}

Value Divide(const FormulaTerms& t) {
  if (t.call.Raw("rounding_mode").text == "floor") return FlooredQuotient(t);
  if (!t.floating()) return Apply("divide_checked", {t.self(), t.other()});
  const Value quotient = t.Precise("self") / t.Factor();
  return t.call.Has("rounding_mode") ? Apply("trunc", {quotient.To(t.dtype).To(quotient.dtype())}) : quotient;
}

Value Power(const FormulaTerms& t) {
  const Value x = t.Precise("self");
  if (!t.call.IsTensor("exponent") && t.call.Raw("exponent").kind != Argument::Kind::kNode) {
    const double exponent = t.call.Real("exponent");
    if (exponent == 1 || exponent == 2 || exponent == 3) return exponent == 1 ? x : (exponent == 2 ? x * x : x * x * x);
    // A root differs from a power at -inf and -0. On a CPU, eager takes it for every dtype but float16.
    const bool roots = t.dtype != DType::kFloat16 || t.call.Tensor("self").device.kind != Device::Kind::kCpu;
    if (t.floating() && roots && std::abs(exponent) == 0.5)
      return exponent > 0 ? Apply("sqrt", {x}) : 1 / Apply("sqrt", {x});
    if (t.floating() && (exponent == -1 || exponent == -2)) return 1 / (exponent == -1 ? x : x * x);
  }
  return Apply(t.floating() ? "pow" : "power", {x, t["exponent"]});
}

// As in eager, a shift by the width of the dtype or more, or by less than zero, shifts everything out.
Value Shift(const FormulaTerms& t, bool left) {
  const double width = 8 * ItemSize(t.dtype);
  const Value fits = (t.other() >= 0) & (t.other() < width);
  if (left) return Select(fits, Apply("shift_left", {t.self(), Select(fits, t.other(), t.zero())}), t.zero());
  return Apply("shift_right", {t.self(), Select(fits, t.other(), t.self().Like(SignsDiffer(t) ? width - 1 : width))});
}

constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

Value GeluInner(Value x) { return kGeluScale * (x + kGeluCubic * (x * x * x)); }

Value Gelu(const FormulaTerms& t) {
  const Value x = t.self();
  const bool approximate = t.call.Raw("approximate").text == "tanh";
  return x * 0.5 * (1 + (approximate ? Tanh(GeluInner(x)) : Apply("erf", {x * M_SQRT1_2})));
}

Value GeluGradient(const FormulaTerms& t) {
  const Value x = t.self();
  if (t.call.Raw("approximate").text != "tanh") {
    return t.gradient() * (0.5 * (1 + Apply("erf", {x * M_SQRT1_2})) + x * (Exp(x * x * -0.5) * (kGeluScale / 2)));
  }
  const Value tanh = Tanh(GeluInner(x));
  return t.gradient() *
         (0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * (kGeluScale * (1 + 3 * kGeluCubic * (x * x))));
}

Value Clamp(const FormulaTerms& t) {
  const Value raised = t.call.Has("min") ? Larger(t.self(), t["min"]) : t.self();
  return t.call.Has("max") ? Smaller(raised, t["max"]) : raised;
}

Value NanToNum(const FormulaTerms& t) {
  const double largest = Largest(t.dtype);
  const Value x = t.self();
  const auto given = [&](const char* name, double otherwise) { return t.call.Has(name) ? t[name] : x.Like(otherwise); };
  return Select(IsNan(x), given("nan", 0),
                Select(x > largest, given("posinf", largest), Select(x < -largest, given("neginf", -largest), x)));
}

Value Lerp(const FormulaTerms& t) {
  const Value weight = t.Precise("weight");
  const Value span = t["end"] - t.self();
  return Select(Abs(weight) < 0.5, t.self() + weight * span, t["end"] - span * (1 - weight));
}

// To the base whose natural logarithm is `scale`.
Value LogAddExp(const FormulaTerms& t, double scale) {
  const Value a = t.self();
  const Value b = t.other();
  return Select(Equal(Abs(a), a.Like(HUGE_VAL)) & Equal(a, b), a,
                Larger(a, b) + Apply("log1p", {Exp(Abs(a - b) * -scale)}) * (1 / scale));
}

Value Logit(const FormulaTerms& t) {
  Value x = t.self();
  if (t.call.Has("eps")) {
    const Value low = t["eps"];
    const Value high = (1 - low).To(t.dtype).To(x.dtype());
    x = Select(low < 0, x, Select(x < low, low, Select(x > high, high, x)));
  }
  return Apply("log", {x / (1 - x)});
}

Value LogitGradient(const FormulaTerms& t) {
  const Value x = t.self();
  const Value eps = t.call.Has("eps") ? t["eps"] : x.Like(-1);
  const Value low = Larger(eps, t.zero());
  return Select((x < low) | (x > 1 - low), Select(eps < 0, x.Like(NAN), t.zero()), t.gradient() / (x * (1 - x)));
}

Value MishGradient(const FormulaTerms& t) {
  const Value tanh = Tanh(Apply("log1p", {Exp(t.self())}));
  return t.gradient() * (tanh + t.self() * Sigmoid(t.self()) * (1 - tanh * tanh));
}

Value Rounded(const FormulaTerms& t) {
  if (!t.call.Has("decimals")) return t.floating() ? Apply("rint", {t.self()}) : t.self();
  const double decimals = t.call.Real("decimals");
  const double scale = std::pow(10, std::abs(decimals));
  return decimals < 0 ? Apply("rint", {t.self() / scale}) * scale : Apply("rint", {t.self() * scale}) / scale;
}

// The two polynomials are those of M. Giles, "Approximating the erfinv function" (2010), for float32.
Value InverseErf(const FormulaTerms& t) {
  const auto polynomial = [](Value x, std::initializer_list<double> coefficients) {
    Value sum = x.Like(*coefficients.begin());
    for (const double coefficient : std::span(coefficients).subspan(1)) sum = sum * x + coefficient;
    return sum;
  };
  const Value x = t.self();
  const Value w = -Apply("log", {(1 - x) * (1 + x)});
  const Value middle = polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06,
                                            0.00021858087, -0.00125372503, -0.00417768164, 0.246640727, 1.50140941});
  const Value tail =
      polynomial(Apply("sqrt", {w}) - 3, {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                                          -0.0076224613, 0.00943887047, 1.00167406, 2.83297682});
  return x * Select(w < 5, middle, Select(Equal(Abs(x), x.Like(1)), w, tail));
}

Value Polygamma(const FormulaTerms& t) {
  const double n = t.call.Real("n");
  if (n < 2) return Apply(n == 0 ? "digamma" : "trigamma", {t.self()});
  const Value x = t.self().To(DType::kFloat64);
  return Apply("hurwitz_zeta", {x.Like(n + 1), x}) * (std::tgamma(n + 1) * (std::fmod(n, 2) == 0 ? -1 : 1));
}

// The four kinds differ only in their polynomial of degree 1.
Value Chebyshev(const FormulaTerms& t, Value x, double slope, double offset) {
  return Apply("chebyshev", {x, t["n"], x * slope + offset});
}

using Formula = Value (*)(const FormulaTerms&);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FORMULA(expression) [](const FormulaTerms& t) -> Value { return expression; }
// NOLINTEND(bugprone-macro-parentheses)

constexpr std::pair<const char*, Formula> kFormulas[] = {
    {"add", FORMULA(t.Precise("self") + Scaled(t, "other", "alpha"))},
    {"sub", FORMULA(t.Precise("self") - Scaled(t, "other", "alpha"))},
    {"rsub", FORMULA(t.Precise("other") - Scaled(t, "self", "alpha"))},
    {"mul", FORMULA(t.Precise("self") * t.Factor())},
    {"div true_divide", Divide},
    {"floor_divide", FlooredQuotient},
    {"remainder", FORMULA(Leftover(t, true))},
    {"fmod", FORMULA(Leftover(t, false))},
    {"pow", Power},
    {"maximum", FORMULA(Larger(t.self(), t.other()))},
    {"minimum", FORMULA(Smaller(t.self(), t.other()))},
    {"fmax", FORMULA(Select(IsNan(t.other()) | (t.self() > t.other()), t.self(), t.other()))},
    {"fmin", FORMULA(Select(IsNan(t.other()) | (t.self() < t.other()), t.self(), t.other()))},
    {"atan2 copysign hypot", FORMULA(Apply(t.call.op().c_str(), {t.self(), t.other()}))},
    {"xlogy",
     FORMULA(Select(Equal(t.self(), t.zero()) & !IsNan(t.other()), t.zero(), t.self() * Apply("log", {t.other()})))},
    {"logaddexp", FORMULA(LogAddExp(t, 1))},
    {"bitwise_and logical_and", FORMULA(t.self() & t.other())},
    {"bitwise_or logical_or", FORMULA(t.self() | t.other())},
    {"bitwise_xor logical_xor", FORMULA(t.self() ^ t.other())},
    {"bitwise_not logical_not", FORMULA(!t.self())},
    {"bitwise_left_shift __lshift__", FORMULA(Shift(t, true))},
    {"bitwise_right_shift __rshift__", FORMULA(Shift(t, false))},
    {"eq", FORMULA(Equal(t.self(), t.other()))},
    {"ne", FORMULA(Unequal(t.self(), t.other()))},
    {"lt", FORMULA(t.self() < t.other())},
    {"le", FORMULA(t.self() <= t.other())},
    {"gt", FORMULA(t.self() > t.other())},
    {"ge", FORMULA(t.self() >= t.other())},
    {"isnan", FORMULA(IsNan(t.self()))},
    {"isinf", FORMULA(t.floating() ? Equal(Abs(t.self()), t.self().Like(HUGE_VAL)) : IsNan(t.self()))},
    {"signbit", FORMULA((t.floating() ? Apply("copysign", {t.self().Like(1), t.self()}) : t.self()) < 0)},
    {"neg", FORMULA(-t.self())},
    {"abs", FORMULA(Abs(t.self()))},
    {"sign sgn", FORMULA((t.self() > 0).To(Widened(t.dtype)) - (t.self() < 0).To(Widened(t.dtype)))},
    {"floor ceil trunc", FORMULA(t.floating() ? Apply(t.call.op().c_str(), {t.self()}) : t.self())},
    {"round", Rounded},
    {"frac", FORMULA(t.self() - Apply("trunc", {t.self()}))},
    {"exp exp2 expm1 log log2 log10 log1p sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc",
     FORMULA(Apply(t.call.op().c_str(), {t.self()}))},
    {"rsqrt", FORMULA(1 / Apply("sqrt", {t.self()}))},
    {"reciprocal", FORMULA(1 / t.self())},
    {"sigmoid", FORMULA(Sigmoid(t.self()))},
    {"relu", FORMULA(Select(t.self() < 0, t.zero(), t.self()))},
    {"silu", FORMULA(t.self() / (1 + Exp(-t.self())))},
    {"mish", FORMULA(t.self() * Tanh(Apply("log1p", {Exp(t.self())})))},
    {"hardsigmoid", FORMULA(Between(t.self() + 3, 0, 6) / 6)},
    {"hardswish", FORMULA(t.self() * Between(t.self() + 3, 0, 6) / 6)},
    {"hardtanh", FORMULA(Smaller(Larger(t.self(), t["min_val"]), t["max_val"]))},
    {"gelu", Gelu},
    {"elu",
     FORMULA(Select(t.self() < 0,
                    Apply("expm1", {Scaled(t, "self", "input_scale")}) * (t.Precise("alpha") * t.Precise("scale")),
                    Scaled(t, "self", "scale")))},
    {"leaky_relu", FORMULA(Select(t.self() > 0, t.self(), Scaled(t, "self", "negative_slope")))},
    {"softplus", FORMULA(Select(Scaled(t, "self", "beta") > t.Precise("threshold"), t.self(),
                                Apply("log1p", {Exp(Scaled(t, "self", "beta"))}) / t.Precise("beta")))},
    {"threshold", FORMULA(Select(t.self() <= t.Precise("threshold"), t["value"], t.self()))},
    {"nan_to_num", NanToNum},
    {"clamp clamp_min clamp_max", Clamp},
    {"where", FORMULA(Select(t.Mask("condition"), t.self(), t.other()))},
    {"masked_fill", FORMULA(Select(t.Mask("mask"), t["value"], t.self()))},
    {"lerp", Lerp},
    {"addcmul", FORMULA(t.self() + Scaled(t, "tensor1", "value") * t["tensor2"])},
    {"addcdiv", FORMULA(t.self() + Scaled(t, "tensor1", "value") / t["tensor2"])},
    {"sigmoid_backward", FORMULA(t.gradient() * (1 - t["output"]) * t["output"])},
    {"tanh_backward", FORMULA(t.gradient() * (1 - t["output"] * t["output"]))},
    {"silu_backward", FORMULA(t.gradient() * Sigmoid(t.self()) * (1 + t.self() * (1 - Sigmoid(t.self()))))},
    {"hardsigmoid_backward", FORMULA(Select(Abs(t.self()) < 3, t.gradient() * (1.0F / 6), t.zero()))},
    {"hardswish_backward", FORMULA(Select(t.self() <= -3, t.zero(),
                                          Select(t.self() < 3, t.gradient() * (t.self() / 3 + 0.5), t.gradient())))},
    {"gelu_backward", GeluGradient},
    {"threshold_backward", FORMULA(Select(t.self() <= t.Precise("threshold"), t.zero(), t.gradient()))},
    {"hardtanh_backward",
     FORMULA(Select((t.self() <= t.Precise("min_val")) | (t.self() >= t.Precise("max_val")), t.zero(), t.gradient()))},
    {"leaky_relu_backward", FORMULA(Select(t.self() > 0, t.gradient(), Scaled(t, "grad_output", "negative_slope")))},
    {"softplus_backward", FORMULA(Select(Scaled(t, "self", "beta") > t.Precise("threshold"), t.gradient(),
                                         t.gradient() * Sigmoid(Scaled(t, "self", "beta"))))},
    {"deg2rad", FORMULA(t.self() * (std::numbers::pi / 180))},
    {"rad2deg", FORMULA(t.self() * (180 / std::numbers::pi))},
    {"sinc", FORMULA(Select(Equal(t.self(), t.zero()), t.self().Like(1),
                            Apply("sin", {t.self() * std::numbers::pi}) / (t.self() * std::numbers::pi)))},
    {"special_entr",
     FORMULA(Select(t.self() < 0, t.self().Like(-HUGE_VAL),
                    Select(Equal(t.self(), t.zero()), t.zero(), -t.self() * Apply("log", {t.self()}))))},
    {"logit", Logit},
    {"logit_backward", LogitGradient},
    {"isposinf", FORMULA(Equal(t.self(), t.self().Like(HUGE_VAL)))},
    {"isneginf", FORMULA(Equal(t.self(), t.self().Like(-HUGE_VAL)))},
    {"logaddexp2", FORMULA(LogAddExp(t, std::numbers::ln2))},
    {"special_xlog1py",
     FORMULA(Select(Equal(t.self(), t.zero()) & !IsNan(t.other()), t.zero(), t.self() * Apply("log1p", {t.other()})))},
    {"_prelu_kernel", FORMULA(Select(t.self() > 0, t.self(), t["weight"] * t.self()))},
    {"mish_backward", MishGradient},
    {"angle",
     FORMULA(Select(IsNan(t.self()), t.self(), Select(t.self() < 0, t.self().Like(std::numbers::pi), t.zero())))},
    {"heaviside", FORMULA(Select(Equal(t.self(), t.zero()), t.other(), (t.self() > 0).To(Widened(t.dtype))))},
    {"erfinv", InverseErf},
    {"lgamma", FORMULA(Apply("log_gamma", {t.self()}))},
    {"digamma", FORMULA(Apply("digamma", {t.self()}))},
    {"polygamma", Polygamma},
    {"special_zeta", FORMULA(Apply("hurwitz_zeta", {t.self(), t.other()}))},
    {"special_erfcx", FORMULA(Apply("scaled_erfc", {t.self()}))},
    {"special_log_ndtr", FORMULA(Apply("log_normal_cdf", {t.self()}))},
    {"special_spherical_bessel_j0",
     FORMULA(Select(Equal(t.self(), t.zero()), t.self().Like(1),
                    Select(Abs(t.self()) >= HUGE_VAL, t.zero(), Apply("sin", {t.self()}) / t.self())))},
    {"special_hermite_polynomial_h", FORMULA(Apply("hermite", {t.self(), t["n"], t.self().Like(2)}))},
    {"special_hermite_polynomial_he", FORMULA(Apply("hermite", {t.self(), t["n"], t.self().Like(1)}))},
    {"special_laguerre_polynomial_l", FORMULA(Apply("laguerre", {t.self(), t["n"]}))},
    {"special_legendre_polynomial_p", FORMULA(Apply("legendre", {t.self(), t["n"]}))},
    {"special_chebyshev_polynomial_t", FORMULA(Chebyshev(t, t.self(), 1, 0))},
    {"special_chebyshev_polynomial_u", FORMULA(Chebyshev(t, t.self(), 2, 0))},
    {"special_chebyshev_polynomial_v", FORMULA(Chebyshev(t, t.self(), 2, -1))},
    {"special_chebyshev_polynomial_w", FORMULA(Chebyshev(t, t.self(), 2, 1))},
    {"special_shifted_chebyshev_polynomial_t", FORMULA(Chebyshev(t, 2 * t.self() - 1, 1, 0))},
    {"special_shifted_chebyshev_polynomial_u", FORMULA(Chebyshev(t, 2 * t.self() - 1, 2, 0))},
    {"special_shifted_chebyshev_polynomial_v", FORMULA(Chebyshev(t, 2 * t.self() - 1, 2, -1))},
    {"special_shifted_chebyshev_polynomial_w", FORMULA(Chebyshev(t, 2 * t.self() - 1, 2, 1))},
    {"native_dropout_backward", FORMULA(t.gradient() * t.Mask("mask").To(Widened(t.dtype)) * t.Precise("scale"))},
};

#undef FORMULA

}  // namespace

Value ValueOfNumber(Body& body, const Number& number, DType dtype) {
  return number.dtype == DType::kFloat64 ? body.Real(dtype, number.real) : body.Whole(dtype, number.whole);
}

Value ComputePointwise(const Call& call, Body& body, const std::function<Value(const FakeTensor&)>& element) {
  static const auto& formulas = *[] {
    auto* table = new std::map<std::string, Formula>();
    for (const auto& [ops, formula] : kFormulas) {
      for (const absl::string_view op : absl::StrSplit(ops, ' ')) table->emplace(op, formula);
    }
    return table;
  }();
  return formulas.at(call.op())({call, body, element, OperandDType(call)});
}

}  // namespace matchstick::compiler
