#include "compiler/loops/kernel.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/errors.h"

namespace matchstick::compiler {

bool Instruction::is_costly() const {
  constexpr std::array<std::string_view, 7> kCheap = {"magnitude", "maximum", "minimum", "floor",
                                                      "ceil",      "trunc",   "rint"};
  return op == Op::kChecked || name == "/" || (op == Op::kFunction && std::ranges::count(kCheap, name) == 0);
}

Expr Kernel::Points(bool reduced) const {
  Expr count = 1;
  for (const Axis& axis : axes) count = axis.reduced == reduced ? count * axis.extent : count;
  return count;
}

bool Kernel::Reduces() const { return std::ranges::any_of(axes, &Axis::reduced); }

bool Kernel::Scatters() const {
  return std::ranges::any_of(code, [](const Instruction& each) {
    return each.op == Op::kAddTo || (each.stores() && Inputs(each).size() > 1);
  });
}

bool Kernel::Scans() const { return std::ranges::count(code, Op::kRunning, &Instruction::op) > 0; }

std::set<int> Kernel::Buffers(Op access) const {
  std::set<int> buffers;
  for (const Instruction& instruction : code) {
    if (instruction.op == access || instruction.op == Op::kAddTo) buffers.insert(instruction.buffer);
  }
  return buffers;
}

std::vector<int> Inputs(const Instruction& instruction) {
  std::vector<int> inputs = instruction.operands;
  VisitAtoms(instruction.index, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::kValue) inputs.push_back(atom.id);
  });
  return inputs;
}

double RealOf(const Instruction& constant) { return std::bit_cast<double>(constant.bits); }

std::string ToString(const Kernel& kernel) {
  constexpr std::array kNames = {"constant", "index",   "load",     "checked", "store",  "add_to", "sum", "product",
                                 "maximum",  "minimum", "running ", "cast",    "select", "",       ""};
  std::string text = absl::StrCat("kernel for ", absl::StrJoin(kernel.ops, ", "), "\n");
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
    const Axis& each = kernel.axes[axis];
    absl::StrAppend(&text, each.reduced ? "  reduce i" : "  for i", axis, " < ", ToString(each.end()), "\n");
  }
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    const Instruction& each = kernel.code[i];
    absl::StrAppend(&text, "    v", i, ": ", Name(each.dtype), " = ", kNames[static_cast<int>(each.op)], each.name);
    for (const int operand : each.operands) absl::StrAppend(&text, " v", operand);
    if (each.op == Op::kConstant)
      absl::StrAppend(&text, " ", IsFloating(each.dtype) ? absl::StrCat(RealOf(each)) : absl::StrCat(each.bits));
    if (each.op == Op::kIndex || each.op == Op::kChecked) absl::StrAppend(&text, " ", ToString(each.index));
    if (each.accesses()) absl::StrAppend(&text, " b", each.buffer, "[", ToString(each.index), "]");
    text += "\n";
  }
  return text;
}

void VerifyKernel(const Kernel& kernel) {
  const auto check = [&](bool holds, const char* fault) {
    if (!holds) throw InternalError(absl::StrCat(fault, " in the ", ToString(kernel)));
  };
  for (int i = 0; i < std::ssize(kernel.code); ++i) {
    const Instruction& each = kernel.code[i];
    for (const int input : Inputs(each))
      check(input >= 0 && input < i && !kernel.code[input].stores(), "a value is used before it is defined");
    VisitAtoms(each.index, [&](const Atom& atom) {
      check(atom.kind != Atom::Kind::kAxis ||
                (atom.id < std::ssize(kernel.axes) && atom.left == kernel.axes[atom.id].extent),
            "an axis is stale");
      check(atom.kind != Atom::Kind::kValue || kernel.code[atom.id].op == Op::kChecked, "an index is not checked");
    });
    check(!each.reduces() || kernel.Reduces(), "a reduction has no axis");
    if (each.op == Op::kCast || each.op == Op::kChecked || each.operands.empty()) continue;
    const DType last = kernel.code[each.operands.back()].dtype;
    for (size_t operand = each.op == Op::kSelect ? 1 : 0; operand < each.operands.size(); ++operand) {
      check(kernel.code[each.operands[operand]].dtype == last, "operands differ in dtype");
    }
    check(each.dtype == last || (each.op == Op::kOperator && each.dtype == DType::kBool),
          "a result has the wrong dtype");
    check(each.stores() || each.op == Op::kSelect || Widened(last) == last, "arithmetic is done in a narrow dtype");
  }
}

}  // namespace matchstick::compiler
