// What each pointwise op computes.
#ifndef MATCHSTICK_COMPILER_LOOPS_FORMULAS_H_
#define MATCHSTICK_COMPILER_LOOPS_FORMULAS_H_

#include <functional>

#include "compiler/fake/call.h"
#include "compiler/loops/body.h"

namespace matchstick::compiler {

// `element` reads an operand at the present point. The result is of the operands' widened dtype, or bool.
Value ComputePointwise(const Call& call, Body& body, const std::function<Value(const FakeTensor&)>& element);
// A number as eager converts it to that dtype.
Value ValueOfNumber(Body& body, const Number& number, DType dtype);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_LOOPS_FORMULAS_H_
