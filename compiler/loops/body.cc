#include "compiler/loops/body.h"

#include <bit>
#include <utility>

namespace matchstick::compiler {

DType Value::dtype() const { return body->code()[id].dtype; }
Value Value::Like(double constant) const { return body->Real(dtype(), constant); }

Value Value::To(DType wanted) const {
  const Instruction own = body->code()[id];
  if (own.dtype == wanted) return *this;
  // A value that was only widened is unchanged by going back.
  if (own.op == Op::kCast && body->code()[own.operands[0]].dtype == wanted && Widened(wanted) == own.dtype)
    return {body, own.operands[0]};
  if (own.op == Op::kConstant && !IsFloating(own.dtype)) return body->Whole(wanted, own.bits);
  if (own.op == Op::kConstant && IsFloating(wanted)) return body->Real(wanted, RealOf(own));
  if (own.op == Op::kIndex && wanted == DType::kInt32) return body->Whole(wanted, own.index);
  return body->Add({.op = Op::kCast, .dtype = wanted, .operands = {id}});
}

Value Body::Add(Instruction instruction) {
  const auto next = static_cast<int>(code_.size());
  const int id = instruction.stores() ? next : known_.try_emplace(instruction, next).first->second;
  if (id == next) code_.push_back(std::move(instruction));
  return {this, id};
}

Value Body::Real(DType dtype, double real) {
  if (!IsFloating(dtype))
    return Whole(dtype, dtype == DType::kBool ? static_cast<int64_t>(real != 0) : static_cast<int64_t>(real));
  const DType wide = Widened(dtype);
  const double rounded = wide == DType::kFloat32 ? static_cast<float>(real) : real;
  const Value constant = Add({.dtype = wide, .bits = std::bit_cast<int64_t>(rounded)});
  return wide == dtype ? constant : Add({.op = Op::kCast, .dtype = dtype, .operands = {constant.id}});
}

Value Body::Whole(DType dtype, const Expr& whole) {
  if (!whole.is_constant())
    return Add({.op = Op::kIndex, .dtype = dtype == DType::kInt32 ? dtype : DType::kInt64, .index = whole}).To(dtype);
  const int64_t value = whole.constant();
  if (IsFloating(dtype))
    return Real(dtype, dtype == DType::kFloat64 ? static_cast<double>(value) : static_cast<float>(value));
  if (dtype == DType::kBool) return Add({.dtype = dtype, .bits = static_cast<int64_t>(value != 0)});
  if (Holds(dtype, value)) return Add({.dtype = dtype, .bits = value});
  return Add({.op = Op::kCast, .dtype = dtype, .operands = {Whole(DType::kInt64, value).id}});
}

Expr Body::Checked(Value position, const Expr& size, bool wraps, KernelError error) {
  position = position.To(DType::kInt64);
  if (wraps) position = Select(position < 0, position + Whole(DType::kInt64, size), position);
  return Expr::Value(
      Add({.op = Op::kChecked, .dtype = DType::kInt64, .operands = {position.id}, .index = size, .bits = error}).id,
      size);
}

std::vector<Value> Body::Replay(const std::vector<Instruction>& code, const Exprs& axes, const Interceptor& intercept) {
  std::vector<Value> values;
  values.reserve(code.size());
  for (Instruction instruction : code) {
    for (int& operand : instruction.operands) operand = values[operand].id;
    instruction.index = Substitute(instruction.index, [&](const Atom& atom) -> std::optional<Expr> {
      if (atom.kind == Atom::Kind::kSize) return std::nullopt;
      return atom.kind == Atom::Kind::kAxis ? axes[atom.id] : Expr::Value(values[atom.id].id, atom.left);
    });
    const std::optional<Value> answer = intercept ? intercept(instruction) : std::nullopt;
    values.push_back(answer ? *answer : Add(std::move(instruction)));
  }
  return values;
}

std::vector<Instruction> Pruned(const std::vector<Instruction>& code) {
  std::vector<bool> needed(code.size());
  for (size_t i = code.size(); i-- > 0;) {
    needed[i] = needed[i] || code[i].stores();
    for (const int input : needed[i] ? Inputs(code[i]) : std::vector<int>()) needed[input] = true;
  }
  std::vector<Instruction> kept;
  std::vector<int> places(code.size());
  for (size_t i = 0; i < code.size(); ++i) {
    if (!needed[i]) continue;
    places[i] = static_cast<int>(kept.size());
    Instruction& instruction = kept.emplace_back(code[i]);
    const bool indirect = Inputs(instruction).size() > instruction.operands.size();
    for (int& operand : instruction.operands) operand = places[operand];
    if (!indirect) continue;
    instruction.index = Substitute(instruction.index, [&](const Atom& atom) {
      return atom.kind == Atom::Kind::kValue ? std::optional(Expr::Value(places[atom.id], atom.left)) : std::nullopt;
    });
  }
  return kept;
}

Value Operate(const char* name, Value left, Value right) {
  const bool compares = std::string_view(name).find_first_of("<>=") != std::string_view::npos;
  if (compares && left.dtype() == DType::kBool) return Operate(name, left.To(DType::kInt32), right.To(DType::kInt32));
  if (left.dtype() == DType::kBool && (*name == '+' || *name == '*')) name = *name == '+' ? "|" : "&";
  return left.body->Add({.op = Op::kOperator,
                         .dtype = compares ? DType::kBool : left.dtype(),
                         .operands = {left.id, right.id},
                         .name = name});
}

Value Apply(const char* function, const std::vector<Value>& operands) {
  Instruction instruction = {.op = Op::kFunction, .dtype = operands[0].dtype(), .name = function};
  for (const Value& operand : operands) instruction.operands.push_back(operand.id);
  return operands[0].body->Add(std::move(instruction));
}

Value Select(Value condition, Value chosen, Value otherwise) {
  return chosen.body->Add(
      {.op = Op::kSelect, .dtype = chosen.dtype(), .operands = {condition.id, chosen.id, otherwise.id}});
}

Value operator-(Value operand) {
  return operand.body->Add({.op = Op::kOperator, .dtype = operand.dtype(), .operands = {operand.id}, .name = "-"});
}

Value operator!(Value operand) { return operand ^ (operand.dtype() == DType::kBool ? 1 : -1); }

}  // namespace matchstick::compiler
