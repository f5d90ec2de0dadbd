#include "compiler/routines/patches.h"

#include <algorithm>

namespace matchstick::compiler {

Patches::Patches(const Array& images, std::span<const double> window)
    : in_twos_(images.dtype == DType::kBFloat16 && images.sizes[3] % 2 == 0), images_(images) {
  if (in_twos_) {
    images_.dtype = DType::kFloat32;
    images_.sizes[3] /= 2;
  }
  const auto course = [&](int dim) {
    const auto length = static_cast<int64_t>(window[3 * dim]);
    const auto stride = static_cast<int64_t>(window[3 * dim + 1]);
    const auto padding = static_cast<int64_t>(window[3 * dim + 2]);
    return Course{length, stride, padding, (images.sizes[1 + dim] + 2 * padding - length) / stride + 1};
  };
  down_ = course(0);
  across_ = course(1);
}

Matrix Patches::Whole() const {
  return {.rows = images_.sizes[0] * down_.windows * across_.windows,
          .columns = down_.length * across_.length * images_.sizes[3] * (in_twos_ ? 2 : 1),
          .dtype = in_twos_ ? DType::kBFloat16 : DType::kFloat32};
}

void Patches::GatherLine(const Matrix& line, int64_t first, int64_t begin, const Matrix& to) const {
  const int64_t step = across_.stride * images_.sizes[3];
  for (int64_t row = 0, count = 1; row < to.rows; row += count, count = 1) {
    float* place = static_cast<float*>(to.data) + row * to.row_stride;
    const int64_t start = (first + row) * step - across_.padding * images_.sizes[3] + begin;
    const int64_t low = std::max<int64_t>(start, 0);
    const int64_t high = std::min(start + to.columns, line.columns);
    if (high - low == to.columns) {
      count = std::min(to.rows - row, (line.columns - high) / step + 1);
    } else {
      std::fill_n(place, to.columns, 0.0F);
      if (high <= low) continue;
    }
    Matrix inside = Part(line, 0, count, low, high - low);
    inside.row_stride = step;
    blocks_.widen(inside, place + (low - start), to.row_stride);
  }
}

Matrix Patches::Gather(int64_t row, int64_t rows, int64_t column, int64_t columns, float* to, int64_t stride) const {
  if (in_twos_) {
    column /= 2;
    columns /= 2;
  }
  const int64_t height = images_.sizes[1];
  const int64_t width = images_.sizes[2] * images_.sizes[3];
  const int64_t run = across_.length * images_.sizes[3];
  const Matrix lines = {images_.data, images_.sizes[0] * height, width, width, 1, images_.dtype};
  const Matrix gathered = {to, rows, columns, stride};
  for (int64_t done = 0, count = 0; done < rows; done += count) {
    const int64_t first = (row + done) % across_.windows;
    const int64_t band = (row + done) / across_.windows;
    count = std::min(rows - done, across_.windows - first);
    // From left to right, since each copy pads its last vector with zeros.
    for (int64_t at = column, length = 0; at < column + columns; at += length) {
      length = std::min(run - at % run, column + columns - at);
      const int64_t y = band % down_.windows * down_.stride - down_.padding + at / run;
      const Matrix line = y >= 0 && y < height ? RowsOf(lines, band / down_.windows * height + y, 1) : Matrix();
      GatherLine(line, first, at % run, Part(gathered, done, count, at - column, length));
    }
  }
  return in_twos_ ? Matrix{to, rows, 2 * columns, 2 * stride, 1, DType::kBFloat16} : gathered;
}

}  // namespace matchstick::compiler
