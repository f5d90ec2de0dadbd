#include "compiler/routines/matrices.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "compiler/codegen/cpu/toolchain.h"

namespace matchstick::compiler {
namespace {

// Below this a thread costs more to wake than it saves.
constexpr int64_t kMultiplicationsAThread = 1 << 18;

void* Advanced(void* data, int64_t elements, DType dtype) {
  return data == nullptr ? nullptr : static_cast<char*>(data) + elements * (dtype == DType::kFloat32 ? 4 : 2);
}

}  // namespace

Matrix MatrixOf(const Array& array, int64_t outer, int64_t inner) {
  const auto stride = [&](int dim) { return array.sizes[dim] == 1 ? 0 : array.strides[dim]; };
  return {Advanced(array.data, outer * stride(0) + inner * stride(1), array.dtype),
          array.sizes[2],
          array.sizes[3],
          stride(2),
          stride(3),
          array.dtype};
}

Matrix Part(Matrix matrix, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  matrix.data = Advanced(matrix.data, row * matrix.row_stride + column * matrix.column_stride, matrix.dtype);
  matrix.rows = rows;
  matrix.columns = columns;
  return matrix;
}

Matrix Transposed(Matrix matrix) {
  std::swap(matrix.rows, matrix.columns);
  std::swap(matrix.row_stride, matrix.column_stride);
  return matrix;
}

bool IsWide(const Matrix& matrix) {
  return matrix.dtype == DType::kFloat32 && matrix.rounding == DType::kFloat32 && matrix.column_stride == 1;
}

const Blocks& ChooseBlocks() {
#ifdef __x86_64__
  if (const int bytes = ChooseIsa().bytes; bytes > 16) return bytes == 64 ? BlocksFor<64>() : BlocksFor<32>();
#endif
  return BlocksFor<16>();
}

int WorkersFor(const Workers& workers, int64_t multiplications) {
  return static_cast<int>(std::clamp<int64_t>(multiplications / kMultiplicationsAThread, 1, workers.count));
}

void ShareItems(const Workers& workers, int count, int64_t items, const std::vector<int64_t>& sizes,
                const std::function<void(int64_t item, float* const* buffers)>& work) {
  count = static_cast<int>(std::min<int64_t>(count, items));
  int64_t total = 0;
  for (const int64_t size : sizes) total += RoundUp(size, kWidestVector);
  float* memory = workers.scratch(total * count);
  std::vector<float*> buffers;
  for (size_t i = 0; i < count * sizes.size(); ++i)
    buffers.push_back(std::exchange(memory, memory + RoundUp(sizes[i % sizes.size()], kWidestVector)));
  std::atomic<int64_t> next = 0;
  const auto take_items = [&](int worker) {
    for (int64_t item = next++; item < items; item = next++) work(item, &buffers[worker * sizes.size()]);
  };
  count == 1 ? take_items(0) : workers.run(count, take_items);
}

}  // namespace matchstick::compiler
