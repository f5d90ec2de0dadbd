// Attention, for a block of queries at a time. Its scores stay in the cache between the two products, and the keys
// past the last that the block can see are skipped.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/routines/packer.h"

namespace matchstick::compiler {
namespace {

constexpr int64_t kQueryBlock = 48;
// The queries that one packing of the keys serves, if there are more threads than heads.
constexpr int64_t kFewestQueries = 4 * kQueryBlock;

class Attention {
 public:
  explicit Attention(const RoutineCall& call)
      : call_(call),
        batch_(call.arrays[kQuery].sizes[0]),
        heads_(call.arrays[kKey].sizes[1]),
        group_(call.arrays[kQuery].sizes[1] / heads_),
        queries_(call.arrays[kQuery].sizes[2]),
        keys_(call.arrays[kKey].sizes[2]),
        width_(call.arrays[kQuery].sizes[3]),
        scale_(static_cast<float>(call.numbers[0])),
        causal_(call.numbers[1] != 0),
        replaces_(call.numbers.size() > 2 && call.numbers[2] != 0),
        plain_(call.arrays.size() <= kLogSumExp || call.arrays[kLogSumExp].data == nullptr),
        count_(WorkersFor(call.workers, batch_ * heads_ * group_ * RoundUp(queries_, kStrip) * keys_ * width_ * 2)) {}

  void Forward() const {
    const int64_t span = std::max(kFewestQueries, CeilDiv(queries_, CeilDiv(4 * count_, batch_ * heads_)));
    const int64_t spans = CeilDiv(queries_, span);
    const bool skinny = queries_ <= kSkinnyRows && Of(kKey, 0).column_stride == 1 && Of(kValue, 0).column_stride == 1;
    const auto work = [&](int64_t item, float* const* buffers) {
      const int64_t head = item / spans;
      // The last queries see the most keys, so they go first.
      const int64_t begin = (spans - 1 - item % spans) * span;
      const int64_t end = std::min(begin + span, queries_);
      const Matrix keys = RowsOf(Of(kKey, head), 0, Seen(end - 1));
      const Matrix values = RowsOf(Of(kValue, head), 0, keys.rows);
      const Factor by_keys = skinny ? Factor{Transposed(keys)} : Packed(Transposed(keys), buffers[0], buffers[4]);
      const Factor by_values = skinny ? Factor{values} : Packed(values, buffers[1], buffers[4]);
      for (int64_t member = 0; member < group_; ++member) {
        for (int64_t first = begin; first < end; first += kQueryBlock)
          ForwardBlock({head * group_ + member, first, std::min(kQueryBlock, end - first)}, by_keys, by_values,
                       buffers + 2);
      }
    };
    const int64_t packed = skinny ? 0 : PackedSize(keys_, width_);
    ShareItems(call_.workers, count_, batch_ * heads_ * spans,
               {packed, packed, kQueryBlock * stride_, kQueryBlock * score_stride_, ScratchSize()}, work);
  }

  // One thread has all the queries of a head of keys, so that its gradients are added in a fixed order.
  void Backward() const {
    const auto work = [&](int64_t head, float* const* buffers) {
      const Matrix keys = Of(kKey, head);
      float* scratch = buffers[11];
      const Gradients gradients = {Packed(Transposed(keys), buffers[0], scratch), Packed(keys, buffers[1], scratch),
                                   Packed(Transposed(Of(kValue, head)), buffers[2], scratch), buffers[3], buffers[4]};
      for (float* sums : {gradients.of_keys, gradients.of_values})
        std::fill_n(sums, RoundUp(keys_, kStrip) * stride_, 0.0F);
      for (int64_t member = 0; member < group_; ++member) {
        for (int64_t first = 0; first < queries_; first += kQueryBlock)
          BackwardBlock({head * group_ + member, first, std::min(kQueryBlock, queries_ - first)}, gradients,
                        buffers + 5);
      }
      blocks_.narrow(gradients.of_keys, stride_, Of(kKeyGradient, head));
      blocks_.narrow(gradients.of_values, stride_, Of(kValueGradient, head));
    };
    const int64_t packed = PackedSize(keys_, width_);
    const int64_t sums = RoundUp(keys_, kStrip) * stride_;
    const int64_t rows = kQueryBlock * stride_;
    const int64_t scores = kQueryBlock * score_stride_;
    ShareItems(call_.workers, count_, batch_ * heads_,
               {packed, packed, packed, sums, sums, rows, rows, rows, scores, scores, PackedSize(kQueryBlock, width_),
                ScratchSize()},
               work);
  }

 private:
  enum Role {
    kQuery,
    kKey,
    kValue,
    kMask,
    kOutput,
    kLogSumExp,
    kOutputGradient,
    kQueryGradient,
    kKeyGradient,
    kValueGradient
  };

  struct Queries {
    int64_t head;  // Counted over the whole batch.
    int64_t first;
    int64_t count;
  };

  // A right operand. Without panels, it is read in place.
  struct Factor {
    Matrix matrix;
    Panels panels;
    float* scratch = nullptr;
  };

  struct Gradients {
    Factor transposed_keys;
    Factor keys;
    Factor transposed_values;
    float* of_keys;
    float* of_values;
  };

  Matrix Of(Role role, int64_t head) const {
    const bool shared = role == kKey || role == kValue || role == kKeyGradient || role == kValueGradient;
    const int64_t heads = shared ? heads_ : heads_ * group_;
    return MatrixOf(call_.arrays[role], head / heads, head % heads);
  }
  Matrix Of(Role role, const Queries& queries) const {
    return RowsOf(Of(role, queries.head), queries.first, queries.count);
  }

  float& LogSumExp(const Queries& queries, int64_t row) const {
    const Array& array = call_.arrays[kLogSumExp];
    const int64_t heads = heads_ * group_;
    return static_cast<float*>(
        array.data)[queries.head / heads * array.strides[1] + queries.head % heads * array.strides[2] +
                    (queries.first + row) * array.strides[3]];
  }

  // How many keys a query may look at.
  int64_t Seen(int64_t query) const { return causal_ ? std::min(query + 1, keys_) : keys_; }

  int64_t PackedSize(int64_t rows, int64_t columns) const {
    return RoundUp(rows, blocks_.panel) * RoundUp(columns, blocks_.panel);
  }

  int64_t ScratchSize() const { return packer_.ScratchSize(std::max({keys_, width_, kQueryBlock})); }

  Factor Packed(const Matrix& matrix, float* buffer, float* scratch) const {
    return {matrix, packer_.Pack(matrix, buffer, scratch), scratch};
  }

  Matrix Widened(const Matrix& matrix, float* buffer) const {
    blocks_.widen(matrix, buffer, stride_);
    return {buffer, matrix.rows, matrix.columns, stride_};
  }

  void Times(const Matrix& left, const Factor& right, int64_t columns, float* to, int64_t stride) const {
    if (right.panels.data == nullptr)
      return blocks_.multiply_skinny(left, Part(right.matrix, 0, left.columns, 0, columns), to, stride);
    packer_.Multiply(left, {right.panels.data, columns, right.panels.stride}, to, stride, /*adds=*/false,
                     right.scratch);
  }

  // Adding minus infinity has hidden every score but a NaN or an infinity.
  void ReplaceHidden(const Matrix& mask, float* row) const {
    if (!std::isnan(blocks_.largest(row, mask.columns))) return;
    for (int64_t key = 0; key < mask.columns; ++key) {
      if (static_cast<const float*>(mask.data)[key * mask.column_stride] == -HUGE_VALF) row[key] = -HUGE_VALF;
    }
  }

  // Scaled and masked, for the keys that the last of the queries sees.
  Matrix Scores(const Queries& queries, const Matrix& wide, const Factor& keys, float* scores) const {
    int64_t seen = Seen(queries.first + queries.count - 1);
    const bool masked = call_.arrays[kMask].data != nullptr;
    const auto mask = [&] { return Part(Of(kMask, queries.head), queries.first, queries.count, 0, seen); };
    if (masked && !causal_) seen = blocks_.reach(mask());
    Times(wide, keys, seen, scores, score_stride_);
    for (int64_t row = 0; row < queries.count; ++row) blocks_.scale(scores + row * score_stride_, seen, scale_);
    if (masked) blocks_.add(mask(), scores, score_stride_);
    for (int64_t row = 0; replaces_ && row < queries.count; ++row)
      ReplaceHidden(RowsOf(mask(), row, 1), scores + row * score_stride_);
    return {scores, queries.count, seen, score_stride_};
  }

  void ForwardBlock(const Queries& queries, const Factor& keys, const Factor& values, float* const* buffers) const {
    float* rows = buffers[0];
    const Matrix scores = Scores(queries, Widened(Of(kQuery, queries), rows), keys, buffers[1]);
    std::array<float, kQueryBlock> sums{};
    for (int64_t row = 0; row < queries.count; ++row) {
      float* own = buffers[1] + row * score_stride_;
      const int64_t seen = std::min(Seen(queries.first + row), scores.columns);
      // As in eager's fused attention, a query from which every key is masked gives zeros.
      const float largest = blocks_.largest(own, seen);
      const float shift = largest == -HUGE_VALF ? 0 : largest;
      const float sum = blocks_.exponentiate(own, seen, scores.columns, shift);
      sums[row] = sum == 0 && !plain_ ? 1 : sum;
      if (!plain_) LogSumExp(queries, row) = shift + std::log(sums[row]);
    }
    Times(scores, values, width_, rows, stride_);
    for (int64_t row = 0; row < queries.count; ++row) blocks_.scale(rows + row * stride_, width_, 1 / sums[row]);
    blocks_.narrow(rows, stride_, Of(kOutput, queries));
  }

  void BackwardBlock(const Queries& queries, const Gradients& gradients, float* const* buffers) const {
    const Matrix wide = Widened(Of(kQuery, queries), buffers[0]);
    const Matrix of_output = Widened(Of(kOutputGradient, queries), buffers[1]);
    if (!plain_) Widened(Of(kOutput, queries), buffers[2]);
    const Matrix shares = Scores(queries, wide, gradients.transposed_keys, buffers[3]);
    const Matrix of_scores = {buffers[4], shares.rows, shares.columns, score_stride_};
    Times(of_output, gradients.transposed_values, shares.columns, buffers[4], score_stride_);
    for (int64_t row = 0; row < queries.count; ++row) {
      float* own = buffers[3] + row * score_stride_;
      const int64_t seen = std::min(Seen(queries.first + row), shares.columns);
      const float shift = plain_ ? blocks_.largest(own, seen) : LogSumExp(queries, row);
      const float sum = blocks_.exponentiate(own, seen, shares.columns, shift);
      if (plain_) blocks_.scale(own, seen, 1 / sum);
      float* of_row = buffers[4] + row * score_stride_;
      const float mean = plain_ ? blocks_.dot(own, of_row, seen)
                                : blocks_.dot(buffers[1] + row * stride_, buffers[2] + row * stride_, width_);
      blocks_.through_softmax(of_row, own, shares.columns, mean, scale_);
      // No gradient goes back through a score that was replaced, not even a NaN.
      if (replaces_ && shift == -HUGE_VALF) std::fill_n(of_row, shares.columns, 0.0F);
    }
    Times(of_scores, gradients.keys, width_, buffers[2], stride_);
    blocks_.narrow(buffers[2], stride_, Of(kQueryGradient, queries));
    AddTransposed(shares, Packed(of_output, buffers[5], gradients.keys.scratch), gradients.of_values);
    AddTransposed(of_scores, Packed(wide, buffers[5], gradients.keys.scratch), gradients.of_keys);
  }

  // The columns of `scores` are made up to whole strips with zeros, or a repeated one would be added to a later key.
  void AddTransposed(Matrix scores, const Factor& right, float* sums) const {
    const int64_t seen = std::exchange(scores.columns, RoundUp(scores.columns, kStrip));
    for (int64_t row = 0; row < scores.rows; ++row)
      std::fill_n(static_cast<float*>(scores.data) + row * score_stride_ + seen, scores.columns - seen, 0.0F);
    if (!packer_.paired()) return blocks_.multiply(Transposed(scores), right.panels, sums, stride_, /*adds=*/true);
    packer_.Multiply(Transposed(scores), right.panels, sums, stride_, /*adds=*/true, right.scratch);
  }

  const RoutineCall& call_;
  const Blocks& blocks_ = ChooseBlocks();
  const Packer packer_ = Packer(call_.arrays[kQuery].dtype);
  const int64_t batch_;
  const int64_t heads_;  // Of the keys and values.
  const int64_t group_;  // The heads of queries for each of those.
  const int64_t queries_;
  const int64_t keys_;
  const int64_t width_;
  const float scale_;
  const bool causal_;
  const bool replaces_;
  const bool plain_;  // It keeps no log-sum-exp.
  const int count_;
  const int64_t stride_ = PaddedStride(width_);
  const int64_t score_stride_ = PaddedStride(keys_ + kStrip);
};

}  // namespace

void Attend(const RoutineCall& call) { Attention(call).Forward(); }
void AttendBackward(const RoutineCall& call) { Attention(call).Backward(); }

}  // namespace matchstick::compiler
