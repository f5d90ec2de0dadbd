// What the routines share: parts of matrices, scratch memory, and sharing work among threads.
#ifndef MATCHSTICK_COMPILER_ROUTINES_MATRICES_H_
#define MATCHSTICK_COMPILER_ROUTINES_MATRICES_H_

#include <functional>
#include <vector>

#include "compiler/routines/blocks.h"
#include "compiler/routines/routine.h"

namespace matchstick::compiler {

inline int64_t CeilDiv(int64_t count, int64_t step) { return (count + step - 1) / step; }
inline int64_t RoundUp(int64_t count, int64_t step) { return CeilDiv(count, step) * step; }
// The stride for rows of floats. It is an odd number of cache lines, so that rows do not evict each other.
inline int64_t PaddedStride(int64_t columns) { return (CeilDiv(columns, kWidestVector) | 1) * kWidestVector; }

// The last two dimensions. Those of size 1 broadcast.
Matrix MatrixOf(const Array& array, int64_t outer, int64_t inner);
Matrix Part(Matrix matrix, int64_t row, int64_t rows, int64_t column, int64_t columns);
inline Matrix RowsOf(const Matrix& matrix, int64_t row, int64_t rows) {
  return Part(matrix, row, rows, 0, matrix.columns);
}
Matrix Transposed(Matrix matrix);
// Whether it is dense rows of floats already.
bool IsWide(const Matrix& matrix);

// Those of the instruction set that kernels use.
const Blocks& ChooseBlocks();

// How many threads this many multiplications are worth.
int WorkersFor(const Workers& workers, int64_t multiplications);
// Does each item on one of `count` threads. Each thread has scratch buffers of these sizes, in floats.
void ShareItems(const Workers& workers, int count, int64_t items, const std::vector<int64_t>& sizes,
                const std::function<void(int64_t item, float* const* buffers)>& work);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_ROUTINES_MATRICES_H_
