// The vector code of the routines: what one thread does to blocks that fit in its caches.
#ifndef MATCHSTICK_COMPILER_ROUTINES_BLOCKS_H_
#define MATCHSTICK_COMPILER_ROUTINES_BLOCKS_H_

#include <cstdint>

#include "compiler/fake/dtype.h"

namespace matchstick::compiler {

struct Matrix {
  void* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  DType dtype = DType::kFloat32;
  DType rounding = DType::kFloat32;  // What its elements are rounded to as they are read.
};

// A right operand in float32, cut into panels of Blocks::panel columns. Each panel is dense, and padded with zeros.
struct Panels {
  float* data = nullptr;
  int64_t columns = 0;
  int64_t stride = 0;  // From panel to panel.
};

// What one line of a depthwise convolution reads. Channels are dense everywhere.
struct WindowLine {
  const float* image;  // The first pixel of the first window.
  int64_t line_stride;
  int64_t window_stride;
  const float* taps;
  int64_t height;
  int64_t width;
  const float* bias;  // Or null.
};

// The rows that are multiplied at a time, and the most that the two skinny products take.
inline constexpr int64_t kStrip = 6;
inline constexpr int64_t kSkinnyRows = 4;
// The rows that are finished at a time. So the next tile of a result lies this far down, or across.
inline constexpr int64_t kBandRows = 48;
// Blocks of floats are read and written in whole vectors, so their rows must be padded to a multiple of this.
inline constexpr int64_t kWidestVector = 16;

// For a processor that multiplies bfloat16 itself. A pair is two that are neighbours along the depth of a product, in
// the room of one float. The last pair of an odd depth is made up with a zero.
struct PairBlocks {
  // From any matrix to rows of pairs.
  void (*pair)(const Matrix& from, float* to, int64_t stride);
  // `from` has dense rows, and each two of them become one.
  void (*pack)(const Matrix& from, const Panels& to);
  // As Blocks::multiply, for operands that hold pairs. Meanwhile it fetches `next`, which has dense rows, from memory.
  void (*multiply)(const Matrix& left, const Panels& right, float* to, int64_t stride, bool adds, const Matrix& next);
};

struct Blocks {
  int64_t panel;
  // From any matrix to rows of floats, and back.
  void (*widen)(const Matrix& from, float* to, int64_t stride);
  void (*narrow)(const float* from, int64_t stride, const Matrix& to);
  void (*add)(const Matrix& from, float* to, int64_t stride);
  void (*pack)(const Matrix& from, const Panels& to);
  // `left` is of floats. `to` must have room for whole strips, and is added to if `adds`.
  void (*multiply)(const Matrix& left, const Panels& right, float* to, int64_t stride, bool adds);
  // `left` has a few dense rows of floats. `right` is read once and in place, along its columns or its rows.
  void (*multiply_skinny)(const Matrix& left, const Matrix& right, float* to, int64_t stride);
  // The first `seen` of `width` scores become e^(score - shift), and the others 0. Returns their sum.
  float (*exponentiate)(float* scores, int64_t seen, int64_t width, float shift);
  float (*largest)(const float* row, int64_t count);
  void (*scale)(float* row, int64_t count, float factor);
  float (*dot)(const float* left, const float* right, int64_t count);
  // row = shares * (row - mean) * factor
  void (*through_softmax)(float* row, const float* shares, int64_t count, float mean, float factor);
  // The first columns of an added mask, past which it hides every score of every row. All, if it hides a whole row.
  int64_t (*reach)(const Matrix& mask);
  // `to` has a row for each window, and a column for each channel.
  void (*convolve_line)(const WindowLine& from, const Matrix& to);
  const PairBlocks* pairs;  // Or null.
};

// blocks.cc is built once for each size of vector, in bytes, that the machine's family has.
template <int kBytes>
const Blocks& BlocksFor();
template <>
const Blocks& BlocksFor<16>();
template <>
const Blocks& BlocksFor<32>();
template <>
const Blocks& BlocksFor<64>();

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_ROUTINES_BLOCKS_H_
