// Matrix products. One operand is packed into panels, a block at a time, and the other is read where it lies. Either
// may play either part, since the product can be worked out transposed. So a large weight need not be packed at all,
// and nothing is kept between calls that could go stale.
#include <algorithm>
#include <optional>

#include "compiler/routines/packer.h"
#include "compiler/routines/patches.h"

namespace matchstick::compiler {
namespace {

// A packed block fills about half of a small second-level cache, and is measured in floats. It is deep, so that most
// sums never leave their registers. But if the other operand must be copied for each block, it is wide.
constexpr int64_t kBlockDepth = 768;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockElements = 768 * 96;
// The most rows whose sums are kept from one block to the next.
constexpr int64_t kMostUnfinishedRows = 768;
static_assert(kBlockColumns <= Tile::kStride && kBandRows <= Tile::kStride && kBandRows % kStrip == 0);
// What an element costs, in multiplications: to read from memory, to copy, and to copy from a column to a row.
constexpr int64_t kSkinnyCost = 8;
constexpr int64_t kCopyCost = 10;
constexpr int64_t kTransposingCost = 16;
constexpr int64_t kSkinnyColumns = 4096;

class Multiplication {
 public:
  explicit Multiplication(const RoutineCall& call)
      : call_(call),
        products_(static_cast<int>(call.arrays.size()) / 3),
        batch_(call.arrays[kResult].sizes[1]),
        rows_(call.arrays[kResult].sizes[2]),
        images_(call.numbers.size() > 1 ? static_cast<int>(call.numbers[1]) : -1),
        patches_(images_ < 0 ? std::nullopt : std::optional(Patches(call.arrays[images_], call.numbers.subspan(2)))),
        depth_(Operand(kLeft, {}).columns) {}

  // Those that are worked out transposed share each packing of the left operand.
  void Run() const {
    std::vector<int> skinny, transposed;
    for (int product = 0; product < products_; ++product) {
      const Matrix right = Operand(kRight, {product});
      if (rows_ <= kSkinnyRows && !patches_ && (right.row_stride == 1 || right.column_stride == 1)) {
        skinny.push_back(product);
      } else if (Overhead(product, true) < Overhead(product, false)) {
        transposed.push_back(product);
      } else {
        RunBlocked({product}, /*transposed=*/false);
      }
    }
    if (!skinny.empty()) RunSkinny(skinny);
    if (!transposed.empty()) RunBlocked(transposed, /*transposed=*/true);
  }

 private:
  enum Role { kLeft, kRight, kBias, kResult };

  struct Which {
    int product = 0;
    int64_t batch = 0;
  };

  // Rows of the operand that is not packed.
  struct Band {
    int product;
    int64_t first;
    int64_t count;
  };

  // Which operand is packed, and in blocks of what size.
  struct Blocking {
    bool transposed;
    int64_t depth;
    int64_t width;
  };

  const Array& ArrayOf(Role role, int product) const { return call_.arrays[role == kLeft ? role : role + 3 * product]; }
  int64_t Columns(int product) const { return ArrayOf(kResult, product).sizes[3]; }

  Matrix Operand(Role role, Which which) const {
    if (patches_ && role == images_) return patches_->Whole();
    Matrix matrix = MatrixOf(ArrayOf(role, which.product), 0, which.batch);
    matrix.rounding = static_cast<DType>(call_.numbers[0]);
    return matrix;
  }

  // A block of the left operand, or of the transposed right one. It is where it lies, unless it must be gathered.
  Matrix Block(Role role, Which which, int64_t row, int64_t rows, int64_t first, int64_t depth, float* buffer) const {
    if (patches_ && role == images_) {
      return role == kLeft ? patches_->Gather(row, rows, first, depth, buffer, GatheredStride(depth))
                           : Transposed(patches_->Gather(first, depth, row, rows, buffer, GatheredStride(rows)));
    }
    return Part(role == kLeft ? Operand(kLeft, which) : Transposed(Operand(kRight, which)), row, rows, first, depth);
  }

  static int64_t GatheredStride(int64_t columns) { return PaddedStride(columns + kWidestVector); }

  Matrix Streamed(int product, bool transposed) const {
    return transposed ? Transposed(Operand(kRight, {product})) : Operand(kLeft, {});
  }

  Blocking BlockingOf(int product, bool transposed) const {
    const Matrix streamed = Streamed(product, transposed);
    const int64_t columns = transposed ? rows_ : Columns(product);
    const int64_t wide = packer_.IsReady(streamed) && streamed.data != nullptr ? 1 : std::min(columns, kBlockColumns);
    const int64_t blocks = CeilDiv(packer_.Room(depth_), std::min(kBlockDepth, kBlockElements / wide));
    const int64_t depth = RoundUp(CeilDiv(depth_, blocks), 2);  // So that no pair is split.
    const int64_t widest = std::min(kBlockColumns, RoundUp(kBlockElements / packer_.Room(depth), blocks_.panel));
    return {transposed, depth, RoundUp(CeilDiv(columns, CeilDiv(columns, widest)), blocks_.panel)};
  }

  // How often each block is packed for so many rows of the other operand, on one thread.
  int64_t Packings(const Blocking& blocking, int64_t rows) const {
    return blocking.depth < depth_ ? CeilDiv(rows, kMostUnfinishedRows) : 1;
  }

  // What copying and padding cost, in multiplications.
  int64_t Overhead(int product, bool transposed) const {
    const Matrix streamed = Streamed(product, transposed);
    const Matrix packed = Transposed(Streamed(product, !transposed));
    const Blocking blocking = BlockingOf(product, transposed);
    const auto copying = [](const Matrix& each) { return each.column_stride == 1 ? kCopyCost : kTransposingCost; };
    const auto gathering = [](const Matrix& each) { return each.data == nullptr ? kCopyCost : 0; };
    const int64_t of_packed = (gathering(packed) + copying(packed)) * Packings(blocking, streamed.rows);
    const int64_t readying = packer_.IsReady(streamed) ? 0 : (packer_.paired() ? kCopyCost : copying(streamed));
    const int64_t of_streamed = (gathering(streamed) + readying) * CeilDiv(packed.columns, blocking.width);
    const int64_t padded = RoundUp(streamed.rows, kStrip) * RoundUp(packed.columns, kWidestVector);
    return (of_packed * packed.columns + of_streamed * streamed.rows + padded) * depth_ +
           (transposed ? kCopyCost * rows_ * Columns(product) : 0);
  }

  // Whether this part of the result needs nothing but its sums, in whole strips and vectors.
  bool TakesSums(const Matrix& part, Which which) const {
    return !call_.epilogue && ArrayOf(kBias, which.product).data == nullptr && IsWide(part) &&
           part.rows % kStrip == 0 && part.columns % kWidestVector == 0;
  }

  void Finish(const Tile& tile, Which which) const {
    const auto part = [&](Role role) {
      return Part(Operand(role, which), tile.first_row, tile.rows, tile.first_column, tile.columns);
    };
    if (ArrayOf(kBias, which.product).data != nullptr) blocks_.add(part(kBias), tile.data, Tile::kStride);
    if (call_.epilogue) return call_.epilogue(tile);
    blocks_.narrow(tile.data, Tile::kStride, part(kResult));
  }

  int64_t AllColumns(const std::vector<int>& products) const {
    int64_t columns = 0;
    for (const int product : products) columns += Columns(product);
    return columns;
  }

  // Of the results' columns, or else of their rows.
  std::vector<Band> Bands(const std::vector<int>& products, bool of_columns, int64_t height) const {
    std::vector<Band> bands;
    for (const int product : products) {
      const int64_t end = of_columns ? Columns(product) : rows_;
      for (int64_t first = 0; first < end; first += height)
        bands.push_back({product, first, std::min(height, end - first)});
    }
    return bands;
  }

  void RunSkinny(const std::vector<int>& products) const {
    const int64_t columns = AllColumns(products);
    const int count = WorkersFor(call_.workers, batch_ * depth_ * columns * kSkinnyCost);
    const int64_t pieces = RoundUp(CeilDiv(columns, kSkinnyColumns), CeilDiv(count, batch_));
    const int64_t width = RoundUp(CeilDiv(columns, pieces), kWidestVector);
    const std::vector<Band> bands = Bands(products, /*of_columns=*/true, width);
    const int64_t left_stride = PaddedStride(depth_);
    const int64_t stride = PaddedStride(width);
    const auto work = [&](int64_t item, float* const* buffers) {
      const Band& band = bands[item % bands.size()];
      const Which which = {band.product, item / std::ssize(bands)};
      blocks_.widen(Operand(kLeft, which), buffers[0], left_stride);
      blocks_.multiply_skinny({buffers[0], rows_, depth_, left_stride},
                              Part(Operand(kRight, which), 0, depth_, band.first, band.count), buffers[1], stride);
      for (int64_t done = 0; done < band.count; done += kBlockColumns) {
        const Tile tile = {buffers[2], 0, rows_, band.first + done, std::min(kBlockColumns, band.count - done)};
        blocks_.widen({buffers[1] + done, rows_, tile.columns, stride}, tile.data, Tile::kStride);
        Finish(tile, which);
      }
    };
    ShareItems(call_.workers, count, batch_ * std::ssize(bands),
               {rows_ * left_stride, rows_ * stride, rows_ * Tile::kStride}, work);
  }

  void RunBlocked(const std::vector<int>& products, bool transposed) const {
    const int64_t rows = transposed ? AllColumns(products) : rows_;
    const int64_t columns = transposed ? rows_ : Columns(products[0]);
    const int count = WorkersFor(call_.workers, batch_ * rows * columns * depth_);
    const Blocking blocking = BlockingOf(products[0], transposed);
    const int64_t width = blocking.width;
    const int64_t across = CeilDiv(columns, width);
    // Each thread gets as many items as any other, or else so many that it does not matter.
    int64_t pieces = Packings(blocking, rows);
    while (batch_ * across * pieces % count != 0 && batch_ * across * pieces < 8 * count) ++pieces;
    const int64_t height = std::min(kBandRows, RoundUp(CeilDiv(rows, pieces), kStrip));
    const std::vector<Band> bands = Bands(products, transposed, height);
    const int64_t all = std::ssize(bands);
    const int64_t down = std::min(pieces, all);
    const auto work = [&](int64_t item, float* const* buffers) {
      const int64_t piece = item / across % down;
      const int64_t column = item % across * width;
      const std::span own(bands.begin() + piece * all / down, bands.begin() + (piece + 1) * all / down);
      RunItem(own, item / across / down, column, std::min(width, columns - column), blocking, buffers);
    };
    const int64_t unfinished = kBandRows * (blocking.depth < depth_ ? CeilDiv(all, down) : 1);
    const int64_t gathered = GatheredStride(blocking.depth) * GatheredStride(std::max(width, kBandRows));
    ShareItems(call_.workers, count, batch_ * down * across,
               {unfinished * Tile::kStride, packer_.Room(blocking.depth) * width, packer_.ScratchSize(blocking.depth),
                transposed ? width * Tile::kStride : 0, patches_ ? gathered : 0},
               work);
  }

  void RunItem(std::span<const Band> bands, int64_t batch, int64_t column, int64_t columns, const Blocking& blocking,
               float* const* buffers) const {
    enum Buffer { kSums, kPanels, kScratch, kTurned, kGathered };
    const bool transposed = blocking.transposed;
    const Role streamed = transposed ? kRight : kLeft;
    for (int64_t first = 0; first < depth_; first += blocking.depth) {
      const int64_t depth = std::min(blocking.depth, depth_ - first);
      const Matrix right = Block(transposed ? kLeft : kRight, {bands[0].product, batch}, column, columns, first, depth,
                                 buffers[kGathered]);
      const Panels panels = packer_.Pack(Transposed(right), buffers[kPanels], buffers[kScratch]);
      for (const Band& band : bands) {
        const Which which = {band.product, batch};
        const auto block = [&](const Band& of) {
          return Block(streamed, {of.product, batch}, of.first, of.count, first, depth, buffers[kGathered]);
        };
        const Matrix left = block(band);
        if (const Matrix result = Part(Operand(kResult, which), band.first, band.count, column, columns);
            !transposed && TakesSums(result, which)) {
          packer_.Multiply(left, panels, static_cast<float*>(result.data), result.row_stride, /*adds=*/first > 0,
                           buffers[kScratch]);
          continue;
        }
        float* sums =
            buffers[kSums] + (blocking.depth < depth_ ? (&band - bands.data()) * kBandRows * Tile::kStride : 0);
        const Matrix next = streamed == images_ || &band == &bands.back() ? Matrix() : block((&band)[1]);
        packer_.Multiply(left, panels, sums, Tile::kStride, /*adds=*/first > 0, buffers[kScratch], next);
        if (first + depth < depth_) continue;
        if (transposed)
          blocks_.widen(Transposed({sums, band.count, columns, Tile::kStride}), buffers[kTurned], Tile::kStride);
        Finish(transposed ? Tile{buffers[kTurned], column, columns, band.first, band.count}
                          : Tile{sums, band.first, band.count, column, columns},
               which);
      }
    }
  }

  const RoutineCall& call_;
  const Blocks& blocks_ = ChooseBlocks();
  const Packer packer_ = Packer(static_cast<DType>(call_.numbers[0]));
  const int products_;
  const int64_t batch_;
  const int64_t rows_;
  const int images_;  // The role of the operand that stands for its patches, or -1.
  const std::optional<Patches> patches_;
  const int64_t depth_;
};

}  // namespace

void Multiply(const RoutineCall& call) {
  const Array& result = call.arrays.back();
  const bool plain = call.arrays.size() == 4 && call.numbers.size() == 1 && !call.epilogue;
  if (!plain || result.sizes[3] > kSkinnyRows || result.sizes[2] <= kSkinnyRows) return Multiplication(call).Run();
  // A product of few columns is, transposed, one of few rows.
  std::array turned = {call.arrays[1], call.arrays[0], call.arrays[2], result};
  for (Array& array : turned) {
    std::swap(array.sizes[2], array.sizes[3]);
    std::swap(array.strides[2], array.strides[3]);
  }
  Multiplication({turned, call.numbers, call.workers}).Run();
}

}  // namespace matchstick::compiler
