// One instruction as C++ for a CPU: on plain numbers where it is the same in every lane, and else on vectors.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CPU_STATEMENTS_H_
#define MATCHSTICK_COMPILER_CODEGEN_CPU_STATEMENTS_H_

#include <set>
#include <string>
#include <vector>

#include "compiler/codegen/cpu/toolchain.h"
#include "compiler/codegen/source.h"

namespace matchstick::compiler {

// The lanes lie along the kernel's innermost axis.
class Statements {
 public:
  Statements(const Kernel& kernel, Source& source, bool vectorised);

  // Anything but a reduction.
  void Write(int instruction);
  // The value as a vector, if it is not one already.
  std::string Spread(int instruction);
  std::string Spread(const std::string& number, DType dtype);
  std::string VectorType(DType dtype);

  int lanes() const { return lanes_; }
  // Whether the last vector along the axis may be partly filled. Its loop then declares `n`.
  bool ragged() const { return ragged_; }
  bool IsVector(int instruction) const { return varies_[instruction]; }
  // The types and library functions that have been used.
  const std::set<std::string>& declarations() const { return declarations_; }

 private:
  std::string VectorValue(const Instruction& instruction);
  std::string VectorCast(const Instruction& cast);
  std::string VectorCall(const Instruction& call);
  void WriteStore(const Instruction& store);
  Source::Spelling InLane() const;
  std::string OverLanes() const;

  const Kernel& kernel_;
  Source& source_;
  const Isa& isa_ = ChooseIsa();
  int axis_;
  std::vector<bool> varies_;
  int lanes_ = 1;
  bool ragged_ = false;
  std::set<std::string> declarations_;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CPU_STATEMENTS_H_
