// Brings the operands of a product into the form that the microkernel reads. That is floats, or pairs of bfloat16 on a
// processor that multiplies those.
#ifndef MATCHSTICK_COMPILER_ROUTINES_PACKER_H_
#define MATCHSTICK_COMPILER_ROUTINES_PACKER_H_

#include "compiler/routines/matrices.h"

namespace matchstick::compiler {

// Whether products of this dtype are worked out in pairs.
bool IsPaired(DType dtype);

class Packer {
 public:
  // Operands may be float32, or of this dtype.
  explicit Packer(DType dtype) : pairs_(IsPaired(dtype) ? blocks_.pairs : nullptr) {}

  bool paired() const { return pairs_ != nullptr; }
  // The room of so many elements, in floats.
  int64_t Room(int64_t depth) const { return paired() ? CeilDiv(depth, 2) : depth; }
  // In floats, for Pack and Multiply.
  int64_t ScratchSize(int64_t depth) const;
  // Whether a left operand is read where it lies.
  bool IsReady(const Matrix& left) const;

  Panels Pack(const Matrix& right, float* to, float* scratch) const;
  // As Blocks::multiply, for any left operand. `next` is the one that will follow it, if that is known.
  void Multiply(const Matrix& left, const Panels& right, float* to, int64_t stride, bool adds, float* scratch,
                const Matrix& next = {}) const;

 private:
  Matrix Ready(const Matrix& left, float* scratch) const;

  const Blocks& blocks_ = ChooseBlocks();
  const PairBlocks* pairs_;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_ROUTINES_PACKER_H_
