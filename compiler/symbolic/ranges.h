// Proofs from the ranges that symbols carry.
#ifndef MATCHSTICK_COMPILER_SYMBOLIC_RANGES_H_
#define MATCHSTICK_COMPILER_SYMBOLIC_RANGES_H_

#include "compiler/symbolic/expr.h"

namespace matchstick::compiler {

// True only if the expression is at least zero for all values of its symbols. False may mean that no proof was found.
bool NeverNegative(const Expr& expr);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_SYMBOLIC_RANGES_H_
