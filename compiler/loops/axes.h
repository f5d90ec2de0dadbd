// Reshaping a kernel's box of axes.
#ifndef MATCHSTICK_COMPILER_LOOPS_AXES_H_
#define MATCHSTICK_COMPILER_LOOPS_AXES_H_

#include <optional>
#include <vector>

#include "compiler/loops/kernel.h"

namespace matchstick::compiler {

// Splits axes until no index needs a division that a split can remove, then joins the neighbours that every index
// treats as one.
void Normalise(Kernel& kernel);
// Whether the index has no division that Normalise would leave.
bool NormalisesAway(const Expr& index);

// The position of a point among all those of the axes, counted in their order.
Expr FlatIndex(const Kernel& kernel);
// Each axis's variable at that position.
Exprs Unflatten(const Expr& position, const std::vector<Axis>& axes);

// A box that refines those of two kernels, and their variables in terms of its own.
struct Alignment {
  std::vector<Axis> axes;
  Exprs first;
  Exprs second;
};
// A kernel without reduced axes may be laid over the other's whole box, or over its rows.
std::optional<Alignment> Align(const Kernel& first, const Kernel& second);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_LOOPS_AXES_H_
