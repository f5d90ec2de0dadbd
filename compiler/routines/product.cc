// Matrix products. One operand is packed into panels, a block at a time, and the other is read where it lies. Either
// may play either part, since the product can be worked out transposed. So a large weight need not be packed at all,
// and nothing is kept between calls that could go stale.
#include <algorithm>
#include <optional>

#include "compiler/routines/matrices.h"
#include "compiler/routines/patches.h"

namespace matchstick::compiler {
namespace {

// A packed block fills half of a small second-level cache.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 256;
// The rows that one packing serves, and those that are finished at a time.
constexpr int64_t kItemRows = 768;
constexpr int64_t kTileRows = 48;
static_assert(kBlockColumns <= Tile::kStride && kBlockColumns <= kBlockDepth && kTileRows % kStrip == 0);
constexpr int64_t kGatheredStride = kBlockDepth + kWidestVector;
// What an element costs, in multiplications: to read from memory, to copy, and to copy from a column to a row.
constexpr int64_t kSkinnyCost = 8;
constexpr int64_t kCopyCost = 10;
constexpr int64_t kTransposingCost = 16;
constexpr int64_t kSkinnyColumns = 4096;

class Multiplication {
 public:
  explicit Multiplication(const RoutineCall& call)
      : call_(call),
        batch_(call.arrays[kResult].sizes[1]),
        rows_(call.arrays[kResult].sizes[2]),
        columns_(call.arrays[kResult].sizes[3]),
        images_(call.numbers.size() > 1 ? static_cast<int>(call.numbers[1]) : -1),
        patches_(images_ < 0 ? std::nullopt : std::optional(Patches(call.arrays[images_], call.numbers.subspan(2)))),
        depth_(Operand(kLeft, 0).columns) {}

  void Run() const {
    const Matrix right = Operand(kRight, 0);
    if (rows_ <= kSkinnyRows && !patches_ && (right.row_stride == 1 || right.column_stride == 1)) return RunSkinny();
    RunBlocked(/*transposed=*/Overhead(true) < Overhead(false));
  }

 private:
  enum Role { kLeft, kRight, kBias, kResult };

  Matrix Operand(Role role, int64_t batch) const {
    if (patches_ && role == images_) return patches_->Whole();
    Matrix matrix = MatrixOf(call_.arrays[role], 0, batch);
    matrix.rounding = static_cast<DType>(call_.numbers[0]);
    return matrix;
  }

  // A block of the left operand, or of the transposed right one. It is where it lies, unless it must be gathered.
  Matrix Block(Role role, int64_t batch, int64_t row, int64_t rows, int64_t first, int64_t depth, float* buffer) const {
    if (patches_ && role == images_) {
      return role == kLeft ? patches_->Gather(row, rows, first, depth, buffer, kGatheredStride)
                           : Transposed(patches_->Gather(first, depth, row, rows, buffer, kGatheredStride));
    }
    return Part(role == kLeft ? Operand(kLeft, batch) : Transposed(Operand(kRight, batch)), row, rows, first, depth);
  }

  // What copying and padding cost, in multiplications.
  int64_t Overhead(bool transposed) const {
    const Matrix streamed = transposed ? Transposed(Operand(kRight, 0)) : Operand(kLeft, 0);
    const Matrix packed = transposed ? Transposed(Operand(kLeft, 0)) : Operand(kRight, 0);
    const auto copying = [](const Matrix& each) { return each.column_stride == 1 ? kCopyCost : kTransposingCost; };
    const auto gathering = [](const Matrix& each) { return each.data == nullptr ? kCopyCost : 0; };
    const int64_t of_packed = (gathering(packed) + copying(packed)) * CeilDiv(streamed.rows, kItemRows);
    const int64_t of_streamed =
        (gathering(streamed) + (IsWide(streamed) ? 0 : copying(streamed))) * CeilDiv(packed.columns, kBlockColumns);
    const int64_t padded = RoundUp(streamed.rows, kStrip) * RoundUp(packed.columns, kWidestVector);
    return (of_packed * packed.columns + of_streamed * streamed.rows + padded) * depth_ +
           (transposed ? kCopyCost * rows_ * columns_ : 0);
  }

  void Finish(const Tile& tile, int64_t batch) const {
    const auto part = [&](const Matrix& whole) {
      return Part(whole, tile.first_row, tile.rows, tile.first_column, tile.columns);
    };
    if (call_.arrays[kBias].data != nullptr) blocks_.add(part(Operand(kBias, batch)), tile.data, Tile::kStride);
    if (call_.epilogue) return call_.epilogue(tile);
    blocks_.narrow(tile.data, Tile::kStride, part(Operand(kResult, batch)));
  }

  void RunSkinny() const {
    const int count = WorkersFor(call_.workers, batch_ * depth_ * columns_ * kSkinnyCost);
    const int64_t pieces = RoundUp(CeilDiv(columns_, kSkinnyColumns), CeilDiv(count, batch_));
    const int64_t width = RoundUp(CeilDiv(columns_, pieces), kWidestVector);
    const int64_t across = CeilDiv(columns_, width);
    const int64_t left_stride = PaddedStride(depth_);
    const int64_t stride = PaddedStride(width);
    const auto work = [&](int64_t item, float* const* buffers) {
      const int64_t batch = item / across;
      const int64_t first = item % across * width;
      const int64_t columns = std::min(width, columns_ - first);
      blocks_.widen(Operand(kLeft, batch), buffers[0], left_stride);
      blocks_.multiply_skinny({buffers[0], rows_, depth_, left_stride},
                              Part(Operand(kRight, batch), 0, depth_, first, columns), buffers[1], stride);
      for (int64_t done = 0; done < columns; done += kBlockColumns) {
        const Tile tile = {buffers[2], 0, rows_, first + done, std::min(kBlockColumns, columns - done)};
        blocks_.widen({buffers[1] + done, rows_, tile.columns, stride}, tile.data, Tile::kStride);
        Finish(tile, batch);
      }
    };
    ShareItems(call_.workers, count, batch_ * across, {rows_ * left_stride, rows_ * stride, rows_ * Tile::kStride},
               work);
  }

  void RunBlocked(bool transposed) const {
    const int64_t rows = transposed ? columns_ : rows_;
    const int64_t columns = transposed ? rows_ : columns_;
    const int count = WorkersFor(call_.workers, batch_ * rows * columns * depth_);
    const int64_t width = RoundUp(CeilDiv(columns, CeilDiv(columns, kBlockColumns)), blocks_.panel);
    const int64_t across = CeilDiv(columns, width);
    // Each thread gets as many items as any other, or else so many that it does not matter.
    int64_t pieces = CeilDiv(rows, kItemRows);
    while (batch_ * across * pieces % count != 0 && batch_ * across * pieces < 8 * count) ++pieces;
    const int64_t height = RoundUp(CeilDiv(rows, pieces), kStrip);
    const int64_t down = CeilDiv(rows, height);
    const auto work = [&](int64_t item, float* const* buffers) {
      const int64_t row = item / across % down * height;
      const int64_t column = item % across * width;
      const Tile whole = {buffers[0], row, std::min(height, rows - row), column, std::min(width, columns - column)};
      RunItem(whole, item / across / down, transposed, buffers + 1);
    };
    const int64_t depth = std::min(depth_, kBlockDepth);
    ShareItems(
        call_.workers, count, batch_ * down * across,
        {(depth_ > kBlockDepth ? height : kTileRows) * Tile::kStride, depth * width, kTileRows * PaddedStride(depth),
         transposed ? width * Tile::kStride : 0, patches_ ? kBlockDepth * kGatheredStride : 0},
        work);
  }

  void RunItem(const Tile& whole, int64_t batch, bool transposed, float* const* buffers) const {
    const Role streamed = transposed ? kRight : kLeft;
    const Role packed = transposed ? kLeft : kRight;
    const int64_t step = CeilDiv(depth_, CeilDiv(depth_, kBlockDepth));
    for (int64_t first = 0; first < depth_; first += step) {
      const int64_t depth = std::min(step, depth_ - first);
      const Panels panels = {buffers[0], whole.columns, depth * blocks_.panel};
      blocks_.pack(Transposed(Block(packed, batch, whole.first_column, whole.columns, first, depth, buffers[3])),
                   panels);
      for (int64_t row = 0; row < whole.rows; row += kTileRows) {
        const int64_t rows = std::min(kTileRows, whole.rows - row);
        Matrix left = Block(streamed, batch, whole.first_row + row, rows, first, depth, buffers[3]);
        if (!IsWide(left)) {
          blocks_.widen(left, buffers[1], PaddedStride(depth));
          left = {buffers[1], rows, depth, PaddedStride(depth)};
        }
        float* sums = whole.data + (step < depth_ ? row * Tile::kStride : 0);
        blocks_.multiply(left, panels, sums, Tile::kStride, /*adds=*/first > 0);
        if (first + depth < depth_) continue;
        if (transposed)
          blocks_.widen(Transposed({sums, rows, whole.columns, Tile::kStride}), buffers[2], Tile::kStride);
        Finish(transposed ? Tile{buffers[2], whole.first_column, whole.columns, whole.first_row + row, rows}
                          : Tile{sums, whole.first_row + row, rows, whole.first_column, whole.columns},
               batch);
      }
    }
  }

  const RoutineCall& call_;
  const Blocks& blocks_ = ChooseBlocks();
  const int64_t batch_;
  const int64_t rows_;
  const int64_t columns_;
  const int images_;  // The role of the operand that stands for its patches, or -1.
  const std::optional<Patches> patches_;
  const int64_t depth_;
};

}  // namespace

void Multiply(const RoutineCall& call) { Multiplication(call).Run(); }

}  // namespace matchstick::compiler
