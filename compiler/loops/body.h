// Writing a kernel's code. Equal instructions are written once.
#ifndef MATCHSTICK_COMPILER_LOOPS_BODY_H_
#define MATCHSTICK_COMPILER_LOOPS_BODY_H_

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "compiler/loops/kernel.h"

namespace matchstick::compiler {

class Body;

// An instruction's result. A number beside one takes its dtype.
struct Value {
  DType dtype() const;
  Value To(DType dtype) const;
  Value Like(double constant) const;

  Body* body = nullptr;
  int id = 0;
};

class Body {
 public:
  Value Add(Instruction instruction);
  Value Real(DType dtype, double real);
  Value Whole(DType dtype, const Expr& whole);
  // The index that a tensor's element gives, as a symbol. With `wraps`, a negative one counts from the end.
  Expr Checked(Value position, const Expr& size, bool wraps, KernelError error);

  // May answer for an instruction, whose operands and index have been translated, in place of its being added.
  using Interceptor = std::function<std::optional<Value>(const Instruction&)>;
  // Copies code, with `axes` in place of its variables. Returns what became of each instruction.
  std::vector<Value> Replay(const std::vector<Instruction>& code, const Exprs& axes,
                            const Interceptor& intercept = nullptr);

  const std::vector<Instruction>& code() const { return code_; }

 private:
  std::vector<Instruction> code_;
  std::map<Instruction, int> known_;
};

// Without the instructions that no store needs.
std::vector<Instruction> Pruned(const std::vector<Instruction>& code);

// An operator gives bool if it compares. Operands must agree in dtype.
Value Operate(const char* name, Value left, Value right);
Value Apply(const char* function, const std::vector<Value>& operands);
Value Select(Value condition, Value chosen, Value otherwise);
Value operator-(Value operand);
Value operator!(Value operand);

#define MATCHSTICK_VALUE_OPERATOR(op)                                                     \
  inline Value operator op(Value left, Value right) { return Operate(#op, left, right); } \
  inline Value operator op(Value left, double right) { return left op left.Like(right); } \
  inline Value operator op(double left, Value right) { return right.Like(left) op right; }
MATCHSTICK_VALUE_OPERATOR(+)
MATCHSTICK_VALUE_OPERATOR(-)
MATCHSTICK_VALUE_OPERATOR(*)
MATCHSTICK_VALUE_OPERATOR(/)
MATCHSTICK_VALUE_OPERATOR(&)
MATCHSTICK_VALUE_OPERATOR(|)
MATCHSTICK_VALUE_OPERATOR(^)
MATCHSTICK_VALUE_OPERATOR(<)
MATCHSTICK_VALUE_OPERATOR(>)
MATCHSTICK_VALUE_OPERATOR(<=)
MATCHSTICK_VALUE_OPERATOR(>=)
#undef MATCHSTICK_VALUE_OPERATOR
inline Value Equal(Value left, Value right) { return Operate("==", left, right); }
inline Value Unequal(Value left, Value right) { return Operate("!=", left, right); }

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_LOOPS_BODY_H_
