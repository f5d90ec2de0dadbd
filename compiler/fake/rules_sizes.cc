// Size arithmetic, and taking tuples apart.
#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

Rule Arithmetic(const char* op, Expr (*apply)(const Expr&, const Expr&)) {
  return {op, "a b", [apply](const Call& call) { return Fake::Of(apply(call.Int("a"), call.Int("b"))); }};
}

Fake Quotient(const Call& call) {
  Require(!call.shapes().Equal(call.Int("b"), 0), "it divides by zero");
  return Fake::Of((call.op() == "mod" ? Mod : FloorDiv)(call.Int("a"), call.Int("b")));
}

Fake SizePower(const Call& call) {
  const int64_t exponent = call.Fixed("b");
  Require(exponent >= 0 && exponent < 8, "the exponent is not small");
  return Fake::Of(Product(Exprs(exponent, call.Int("a"))));
}

Fake SumOfSizes(const Call& call) {
  Expr sum = 0;
  for (const Expr& term : call.Ints("a")) sum = sum + term;
  return Fake::Of(sum);
}

Fake Item(const Call& call) {
  Require(call.Raw("a").kind == Argument::Kind::kNode, "it is not a list");
  const Fake& list = call.graph().facts(call.graph().PositionOf(call.Raw("a").text)).value;
  Require(list.kind == Fake::Kind::kList, "it is not a list");
  return list.items[call.Dim("b", static_cast<int64_t>(list.items.size()))];
}

Fake Layout(const Call& call) {
  const Fake value = call.graph().ValueOf(call.Raw("self"));
  Require(value.kind == Fake::Kind::kTensor, "it is not a plain tensor");
  const FakeTensor& self = value.tensor;
  if (call.op() == "sym_numel") return Fake::Of(self.numel());
  if (call.op() == "sym_size") return Fake::Of(self.sizes.at(call.Dim("dim", self.rank())));
  Require(!self.opaque, "only LibTorch knows its layout");
  if (call.op() == "sym_stride") return Fake::Of(self.strides.at(call.Dim("dim", self.rank())));
  Require(self.storage->origin.has_value(), "only LibTorch knows its offset");
  return Fake::Of(*self.storage->origin + self.offset);
}

}  // namespace

RuleRows SizeRules() {
  return {
      Arithmetic("/operator.add", operator+),
      Arithmetic("/operator.sub", operator-),
      Arithmetic("/operator.mul", operator*),
      Arithmetic("/torch.sym_min", Min),
      Arithmetic("/torch.sym_max", Max),
      {"/operator.floordiv /operator.mod", "a b", Quotient},
      {"/operator.pow", "a b", SizePower},
      {"/operator.neg", "a", [](const Call& call) { return Fake::Of(-call.Int("a")); }},
      {"/torch.sym_sum", "a", SumOfSizes},
      {"/operator.getitem", "a b", Item},
      {"sym_size.int sym_stride.int", "self dim", Layout},
      {"sym_numel sym_storage_offset", "self", Layout},
  };
}

}  // namespace matchstick::compiler
