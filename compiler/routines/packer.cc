#include "compiler/routines/packer.h"

#include <algorithm>

#include "compiler/codegen/cpu/toolchain.h"

namespace matchstick::compiler {

bool IsPaired(DType dtype) { return dtype == DType::kBFloat16 && ChooseIsa().multiplies_bfloat16; }

int64_t Packer::ScratchSize(int64_t depth) const {
  return std::max(kBandRows, blocks_.panel) * PaddedStride(Room(depth));
}

bool Packer::IsReady(const Matrix& left) const {
  if (!paired()) return IsWide(left);
  return left.dtype == DType::kBFloat16 && left.column_stride == 1 && left.row_stride % 2 == 0 && left.columns % 2 == 0;
}

Matrix Packer::Ready(const Matrix& left, float* scratch) const {
  const int64_t room = Room(left.columns);
  if (IsReady(left)) return {left.data, left.rows, room, paired() ? left.row_stride / 2 : left.row_stride};
  if (paired() && left.row_stride == 1 && left.column_stride != 1) {
    // Its columns are paired as they lie. The rows fit in one panel, since only the widest vectors have pairs.
    pairs_->pack(Transposed(left), {scratch});
    return {scratch, left.rows, room, 1, blocks_.panel};
  }
  (paired() ? pairs_->pair : blocks_.widen)(left, scratch, PaddedStride(room));
  return {scratch, left.rows, room, PaddedStride(room)};
}

Panels Packer::Pack(const Matrix& right, float* to, float* scratch) const {
  const Panels panels = {to, right.columns, Room(right.rows) * blocks_.panel};
  if (!paired() || right.column_stride == 1) {
    (paired() ? pairs_->pack : blocks_.pack)(right, panels);
    return panels;
  }
  // Once they are made, pairs move as floats do.
  for (int64_t first = 0; first < right.columns; first += blocks_.panel, to += panels.stride) {
    const Matrix columns = RowsOf(Transposed(right), first, std::min(blocks_.panel, right.columns - first));
    blocks_.pack(Transposed(Ready(columns, scratch)), {to});
  }
  return panels;
}

void Packer::Multiply(const Matrix& left, const Panels& right, float* to, int64_t stride, bool adds, float* scratch,
                      const Matrix& next) const {
  for (int64_t first = 0; first < left.rows; first += kBandRows) {
    const Matrix ready = Ready(RowsOf(left, first, std::min(kBandRows, left.rows - first)), scratch);
    if (paired()) {
      pairs_->multiply(ready, right, to + first * stride, stride, adds, next.row_stride == 1 ? Transposed(next) : next);
    } else {
      blocks_.multiply(ready, right, to + first * stride, stride, adds);
    }
  }
}

}  // namespace matchstick::compiler
