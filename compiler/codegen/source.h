// What the emitters share: names for a kernel's arguments, indices and scalar arithmetic as C++, and indented text.
#ifndef MATCHSTICK_COMPILER_CODEGEN_SOURCE_H_
#define MATCHSTICK_COMPILER_CODEGEN_SOURCE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/launch.h"
#include "compiler/loops/kernel.h"

namespace matchstick::compiler {

// The prelude's types.
std::string MemoryType(DType dtype);
std::string RegisterType(DType dtype);
// The prelude's function that rounds or wraps to a narrow dtype, or "" for a wide one.
std::string Narrowing(DType dtype);

class Source {
 public:
  explicit Source(const Kernel& kernel);

  template <typename... Parts>
  void Line(const Parts&... parts) {
    absl::StrAppend(&text_, std::string(2 * depth_, ' '), parts..., "\n");
  }
  template <typename... Parts>
  void Open(const Parts&... parts) {
    Line(parts..., " {");
    ++depth_;
  }
  void Close();
  const std::string& text() const { return text_; }

  // How the code at hand spells an instruction's value and an axis's variable.
  struct Spelling {
    std::function<std::string(int instruction)> value;
    std::function<std::string(int axis)> axis;
  };
  // "v3", or a constant itself.
  std::string Name(int instruction) const;
  // With an axis, the variable of that one is the present lane's.
  Spelling Plain(int lane_axis = -1) const;
  std::string Index(const Expr& index, const Spelling& spelling);
  std::string Index(const Expr& index) { return Index(index, Plain()); }
  // The same, fit to be an operand of * or /.
  std::string Factor(const Expr& index) { return AsOperand(index, Index(index)); }
  std::string Element(const Instruction& access, const Spelling& spelling);
  std::string Address(const Instruction& access) { return "&" + Element(access, Plain()); }
  // The value of anything but a store or a reduction, on plain numbers.
  std::string Scalar(const Instruction& instruction, const Spelling& spelling);

  // Declares the variables of these axes, outermost first, from `flat`, which counts their points. The last one is
  // counted in steps of `step`, and gets the name `last` if that is not empty.
  void Decode(const std::string& flat, const std::vector<int>& axes, int64_t step = 1, const std::string& last = "");
  // Where an axis ends, and how many steps that takes.
  Expr End(int axis) const { return kernel_.axes[axis].end(); }
  Expr Steps(int axis, int64_t step) const { return FloorDiv(End(axis) + step - 1, step); }

  // An accumulator's template, such as "Sum", and the value that it starts from.
  static std::string Accumulator(const Instruction& reduction, bool is_long);
  // What a scan does to its total, which stands as that instruction.
  static Instruction StepOf(const Instruction& running, int total);
  static std::string Identity(const Instruction& reduction);

  struct Pointer {
    std::string name;
    std::string type;  // With its const and its star.
  };
  const std::vector<Pointer>& pointers() const { return pointers_; }
  // A launch with the arguments used so far, named after its ops and its text. `NAME` in the text becomes that name.
  Launch Finish(const std::string& text) const;
  size_t size_count() const { return sizes_.size(); }

 private:
  const Kernel& kernel_;
  std::string text_;
  int depth_ = 1;
  std::vector<int> buffers_;
  std::vector<Pointer> pointers_;
  Exprs sizes_;
};

// By instruction: whether it changes along the axis. A reduction's result does not change along a reduced one.
std::vector<bool> VariesAlong(const Kernel& kernel, int axis);
// The step that an index takes along the axis, unless it is irregular.
std::optional<Expr> StrideAlong(const Kernel& kernel, const Instruction& instruction, int axis,
                                const std::vector<bool>& varies);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_SOURCE_H_
