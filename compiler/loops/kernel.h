// The loop IR, which the CPU and CUDA emitters share. A kernel is a box of axes, some of them reduced, and
// straight-line code for one point of it. A "row" is a point of the axes that are kept. How the box is walked is up to
// the emitter.
#ifndef MATCHSTICK_COMPILER_LOOPS_KERNEL_H_
#define MATCHSTICK_COMPILER_LOOPS_KERNEL_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "compiler/fake/dtype.h"
#include "compiler/symbolic/expr.h"

namespace matchstick::compiler {

enum class Op {
  kConstant,
  kIndex,    // The value of `index`.
  kLoad,     // `buffer[index]`.
  kChecked,  // Its operand, if that lies in [0, index). Else the kernel fails. Expr::Value stands for it in indices.
  kStore,
  // Like a store, but it adds to the element, as other points may. With a `name`, that function combines the two.
  kAddTo,
  // These reduce their operand over the row.
  kSum,
  kProduct,
  kMaximum,
  kMinimum,
  kRunning,  // Its operand, combined by the operator or function `name` with those of the row's earlier points.
  kCast,
  kSelect,
  kOperator,  // `name` is a C++ operator.
  kFunction,  // `name` is a function of the kernels' prelude, or of <math.h>.
};

// What a kernel reports through its error flag. Eager raises an IndexError for a bad index, but for a bad position,
// which is the same fault in another op, a RuntimeError.
enum KernelError { kNoError, kBadIndex, kDivisionByZero, kNoMemory, kBadPosition };

// Arithmetic is done only in bool, int32, int64, float32 and float64. A value of a narrower dtype is held in the next
// of those, and a cast to it rounds or wraps.
struct Instruction {
  std::strong_ordering operator<=>(const Instruction&) const = default;  // NOLINT(modernize-use-nullptr)

  bool stores() const { return op == Op::kStore || op == Op::kAddTo; }
  bool accesses() const { return op == Op::kLoad || stores(); }
  bool reduces() const { return op >= Op::kSum && op <= Op::kMinimum; }
  bool can_fail() const { return op == Op::kChecked || name.ends_with("_checked"); }
  bool is_costly() const;

  Op op = Op::kConstant;
  DType dtype = DType::kFloat32;
  std::vector<int> operands;  // Earlier instructions.
  Expr index;
  int buffer = -1;   // A FakeStorage's id.
  int64_t bits = 0;  // Of a constant: an integer, or the bits of a double. Of a kChecked: its KernelError.
  std::string name;
};

struct Axis {
  const Expr& end() const { return limit == 0 ? extent : limit; }

  Expr extent;
  bool reduced = false;
  // If not 0, where it really ends. In the last part of a split reduction that is before its extent.
  Expr limit;
};

struct Kernel {
  Expr Variable(size_t axis) const { return Expr::Axis(static_cast<int>(axis), axes[axis].extent); }
  Expr Points(bool reduced) const;  // Of the reduced axes, or of the others.
  Expr Rows() const { return Points(/*reduced=*/false); }
  Expr RowLength() const { return Points(/*reduced=*/true); }
  bool Reduces() const;
  bool Scatters() const;
  bool Scans() const;                      // Its rows must be walked in order, one element at a time.
  std::set<int> Buffers(Op access) const;  // A kAddTo counts as a load and as a store.
  std::set<int> Loaded() const { return Buffers(Op::kLoad); }
  std::set<int> Stored() const { return Buffers(Op::kStore); }

  std::vector<Axis> axes;  // In the order of memory, outermost first.
  std::vector<Instruction> code;
  Device device;
  bool splits = false;           // Its rows are to be reduced in parts, so nothing in a row may need the result.
  int tile = -1;                 // In an epilogue, the buffer that stands for the tile.
  std::vector<std::string> ops;  // Of the traced graph, for names and messages.
  std::string origin;            // The traced node that it began with.
};

// The instructions that one reads: its operands, and the checked indices in its index.
std::vector<int> Inputs(const Instruction& instruction);
double RealOf(const Instruction& constant);
std::string ToString(const Kernel& kernel);
// Throws InternalError.
void VerifyKernel(const Kernel& kernel);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_LOOPS_KERNEL_H_
