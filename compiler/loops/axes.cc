#include "compiler/loops/axes.h"

#include <algorithm>
#include <utility>

#include "compiler/loops/body.h"

namespace matchstick::compiler {
namespace {

// An axis of a new box, and which axis of each old box it is a part of, if any.
struct Piece : Axis {
  int first = -1;
  int second = -1;
};

Exprs OldVariables(const std::vector<Piece>& pieces, int Piece::*owner, size_t count) {
  Exprs variables(count, 0);
  for (int i = 0; i < std::ssize(pieces); ++i) {
    const Expr& extent = pieces[i].extent;
    if (const int old = pieces[i].*owner; old >= 0) variables[old] = variables[old] * extent + Expr::Axis(i, extent);
  }
  return variables;
}

void Rebox(Kernel& kernel, std::vector<Axis> axes, const Exprs& variables) {
  Body body;
  body.Replay(kernel.code, variables);
  kernel.code = body.code();
  kernel.axes = std::move(axes);
}

std::optional<Expr> ProperQuotient(const Expr& dividend, const Expr& divisor) {
  std::optional<Expr> quotient = DivideExactly(dividend, divisor);
  return quotient && *quotient != 1 && NeverNegative(*quotient) ? quotient : std::nullopt;
}

struct Split {
  int axis = 0;
  Expr inner;
};

// In `(stride * i + ...) // divisor`, the part of `i` from `divisor / stride` up leaves the division.
std::optional<Split> SplitFor(const Atom& quotient) {
  std::optional<Split> split;
  VisitAtoms(quotient.left, [&](const Atom& atom) {
    std::optional<Expr> stride = atom.kind == Atom::Kind::kAxis ? Coefficient(quotient.left, atom) : std::nullopt;
    if (stride && NeverNegative(-*stride)) stride = -*stride;
    const std::optional<Expr> inner = stride ? ProperQuotient(quotient.right, *stride) : std::nullopt;
    if (inner && ProperQuotient(atom.left, *inner)) split = {atom.id, *inner};
  });
  return split;
}

bool SplitOnce(Kernel& kernel) {
  std::optional<Split> split;
  for (const Instruction& instruction : kernel.code) {
    VisitAtoms(instruction.index, [&](const Atom& atom) {
      if (!split && atom.kind == Atom::Kind::kQuotient) split = SplitFor(atom);
    });
  }
  if (!split) return false;
  std::vector<Piece> pieces;
  for (int axis = 0; axis < std::ssize(kernel.axes); ++axis) {
    pieces.push_back({kernel.axes[axis], axis});
    if (axis != split->axis) continue;
    pieces.back().extent = FloorDiv(kernel.axes[axis].extent, split->inner);
    pieces.push_back({{split->inner, kernel.axes[axis].reduced}, axis});
  }
  Rebox(kernel, {pieces.begin(), pieces.end()}, OldVariables(pieces, &Piece::first, kernel.axes.size()));
  return true;
}

bool Joinable(const Kernel& kernel, size_t outer) {
  if (kernel.axes[outer].reduced != kernel.axes[outer + 1].reduced) return false;
  const Expr slow = kernel.Variable(outer);
  const Expr fast = kernel.Variable(outer + 1);
  return std::ranges::all_of(kernel.code, [&](const Instruction& instruction) {
    const std::optional<Expr> long_stride = Coefficient(instruction.index, *slow.atom());
    const std::optional<Expr> short_stride = Coefficient(instruction.index, *fast.atom());
    return long_stride && short_stride && *long_stride == *short_stride * kernel.axes[outer + 1].extent;
  });
}

void JoinNeighbours(Kernel& kernel) {
  std::vector<Axis> axes;
  Exprs variables;
  Expr run = 1;
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
    run = run * kernel.axes[axis].extent;
    // The innermost of a run stands for all of it, since its stride is the run's.
    const bool joins = axis + 1 < kernel.axes.size() && Joinable(kernel, axis);
    variables.push_back(joins ? 0 : Expr::Axis(static_cast<int>(axes.size()), run));
    if (!joins) axes.push_back({std::exchange(run, 1), kernel.axes[axis].reduced});
  }
  if (axes.size() < kernel.axes.size()) Rebox(kernel, std::move(axes), variables);
}

// With `over_rows`, `narrow` is laid over the kept axes of `wide` alone.
std::optional<std::vector<Piece>> Refine(const Kernel& wide, const Kernel& narrow, bool over_rows) {
  std::vector<Piece> pieces;
  int next = 0;
  Expr right = 1;
  for (int axis = 0; axis < std::ssize(wide.axes); ++axis) {
    const bool reduced = wide.axes[axis].reduced;
    if (over_rows && reduced) {
      pieces.push_back({wide.axes[axis], axis});
      continue;
    }
    for (Expr left = wide.axes[axis].extent; left != 1;) {
      if (right == 1 && next == std::ssize(narrow.axes)) return std::nullopt;
      if (right == 1) right = narrow.axes[next++].extent;
      if (narrow.Reduces() && narrow.axes[next - 1].reduced != reduced) return std::nullopt;
      if (left != right && !ProperQuotient(left, right) && !ProperQuotient(right, left)) return std::nullopt;
      const Expr extent = ProperQuotient(left, right) ? right : left;
      pieces.push_back({{extent, reduced}, axis, next - 1});
      left = FloorDiv(left, extent);
      right = FloorDiv(right, extent);
    }
  }
  return right == 1 && next == std::ssize(narrow.axes) ? std::optional(pieces) : std::nullopt;
}

}  // namespace

void Normalise(Kernel& kernel) {
  kernel.code = Pruned(kernel.code);
  while (SplitOnce(kernel)) {
  }
  JoinNeighbours(kernel);
}

bool NormalisesAway(const Expr& index) {
  return !AnyAtom(index, [](const Atom& atom) { return atom.kind == Atom::Kind::kQuotient && !SplitFor(atom); });
}

Expr FlatIndex(const Kernel& kernel) {
  Expr position = 0;
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis)
    position = position * kernel.axes[axis].extent + kernel.Variable(axis);
  return position;
}

Exprs Unflatten(const Expr& position, const std::vector<Axis>& axes) {
  Exprs variables(axes.size());
  Expr stride = 1;
  for (size_t axis = axes.size(); axis-- > 0;) {
    variables[axis] = FloorDiv(position, stride);
    stride = stride * axes[axis].extent;
    if (axis + 1 < axes.size()) variables[axis + 1] = variables[axis + 1] - variables[axis] * axes[axis + 1].extent;
  }
  return variables;
}

std::optional<Alignment> Align(const Kernel& first, const Kernel& second) {
  const bool swapped = !first.Reduces() && second.Reduces();
  const Kernel& wide = swapped ? second : first;
  const Kernel& narrow = swapped ? first : second;
  const auto pieces = Refine(wide, narrow, wide.Reduces() && !narrow.Reduces() && narrow.Rows() == wide.Rows());
  if (!pieces) return std::nullopt;
  return Alignment{{pieces->begin(), pieces->end()},
                   OldVariables(*pieces, swapped ? &Piece::second : &Piece::first, first.axes.size()),
                   OldVariables(*pieces, swapped ? &Piece::first : &Piece::second, second.axes.size())};
}

}  // namespace matchstick::compiler
