// Routines: the CPU code that is written once, and not generated for each graph. They take any sizes and strides.
#ifndef MATCHSTICK_COMPILER_ROUTINES_ROUTINE_H_
#define MATCHSTICK_COMPILER_ROUTINES_ROUTINE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "compiler/fake/dtype.h"

namespace matchstick::compiler {

// A tensor with dimensions of size 1 put in front, up to four. Without data, it is an argument that was None.
struct Array {
  void* data = nullptr;
  DType dtype = DType::kFloat32;
  std::array<int64_t, 4> sizes = {1, 1, 1, 1};
  std::array<int64_t, 4> strides = {};
};

// A finished part of a matrix product, in float32, while it is still in the cache.
struct Tile {
  static constexpr int64_t kStride = 272;  // From row to row.

  float* data;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

// What the runtime lends to a routine.
struct Workers {
  int count = 1;
  // Calls the function with each number below the first argument, which is at most `count`, and waits for them all.
  std::function<void(int, const std::function<void(int)>&)> run;
  // Memory that is aligned for any vector, and lasts until it is asked for again. Only the calling thread may ask.
  std::function<float*(int64_t floats)> scratch;
};

struct RoutineCall {
  std::span<const Array> arrays;  // The operands, and then the results.
  std::span<const double> numbers;
  const Workers& workers;
  // If there is one, it is given each tile of a product, on any of the threads, and the result is not written.
  std::function<void(const Tile&)> epilogue;
};

using Routine = void (*)(const RoutineCall&);

// No result depends on the number of threads. Products and attention take float32, bfloat16 and float16, and add up
// in float32.

// Arrays: left, right, a bias that broadcasts or None, and the result. They may be batches. Number: a dtype, to which
// left and right are rounded as they are read. For a convolution there are seven more: which of the two is a batch of
// images that stands for its Patches, and the length, stride and padding of the window, down and then across.
// Products of matrices that share their left operand may be one call. The last three arrays are then repeated.
void Multiply(const RoutineCall& call);
// A convolution that keeps each channel apart, in float32. Arrays: padded images, a window of taps, a bias or None, and
// the result, all contiguous and with their channels last. Numbers: the strides, down and across.
void ConvolveApart(const RoutineCall& call);
// Arrays: query, key, value, a mask that is added or None, the output, and each row's log-sum-exp. Key and value may
// have fewer heads than the query. Numbers: the scale, whether it is causal, and perhaps whether a minus infinity in
// the mask, which is then float32, replaces its score. Without a log-sum-exp it is a plain softmax between two
// products: a query from which every key is masked gives NaNs, and the backward needs no output.
void Attend(const RoutineCall& call);
// Arrays: those of Attend, then the gradients of output, query, key and value. Numbers: those of Attend.
void AttendBackward(const RoutineCall& call);

// Arrays: rows of keys of 32 or 64 bits, None, and for each row the positions of its first keys. In place of None there
// may be a rank for each row, and then only the key of that rank is found. Numbers: whether it descends, and an
// Ordering.
void Order(const RoutineCall& call);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_ROUTINES_ROUTINE_H_
