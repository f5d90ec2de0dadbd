// This file is built with the flags of one instruction set. So it calls no inline function of a header: the linker
// might keep this copy of it, for machines that cannot run it.
#include "compiler/routines/blocks.h"

#ifndef MATCHSTICK_VECTOR_BYTES
#define MATCHSTICK_VECTOR_BYTES 16
#endif

namespace matchstick::compiler {
namespace {
namespace blocks {

// clang-format off
#include "compiler/codegen/prelude/cpu.inc"
#include "compiler/codegen/prelude/scalars.inc"
#include "compiler/codegen/prelude/vectors.inc"
// clang-format on

constexpr int kWidth = MATCHSTICK_VECTOR_BYTES / sizeof(float);
// The sums of a strip and a panel fill three quarters of the registers.
constexpr int kVectors = kWidth == 16 ? 4 : 2;
constexpr int kPanel = kVectors * kWidth;
using Floats = Vector<f32, kWidth>;
using Four = Vector<f32, 4>;

#define UNROLLED _Pragma("GCC unroll 16")

template <int kValue>
struct Count {
  static constexpr int value = kValue;
};

// Calls the function with `count` as a constant.
template <int kMost, typename Function>
INLINE void WithCount(int64_t count, const Function& function) {
  if constexpr (kMost > 1) {
    if (count < kMost) return WithCount<kMost - 1>(count, function);
  }
  function(Count<kMost>());
}

// Reads elements of type T, and rounds them to type Rounded.
template <typename T, typename Rounded>
struct Elements {
  template <typename V>
  static INLINE V Round(V x) {
    if constexpr (__is_same(T, Rounded)) return x;
    return __is_same(Rounded, bf16) ? round_bf16(x) : round_f16(x);
  }
  template <typename V>
  INLINE V Load(int64_t at, int count = kLanes<V>) const {
    return Round(load<V>(data + at, count));
  }
  INLINE float One(int64_t at) const { return Round(read(data[at])); }

  T* data;
};

template <typename Function>
INLINE void WithElements(const Matrix& matrix, const Function& function) {
  if (matrix.dtype == DType::kBFloat16) return function(Elements<bf16, bf16>{static_cast<bf16*>(matrix.data)});
  if (matrix.dtype == DType::kFloat16) return function(Elements<f16, f16>{static_cast<f16*>(matrix.data)});
  auto* data = static_cast<f32*>(matrix.data);
  if (matrix.rounding == DType::kBFloat16) return function(Elements<f32, bf16>{data});
  if (matrix.rounding == DType::kFloat16) return function(Elements<f32, f16>{data});
  function(Elements<f32, f32>{data});
}

// Calls the function with the start and the length of each vector of a row.
template <typename Function>
INLINE void ForVectors(int64_t count, const Function& function) {
  int64_t at = 0;
  for (; at + kWidth <= count; at += kWidth) function(at, kWidth);
  if (at < count) function(at, static_cast<int>(count - at));
}

#define LAMBDA __attribute__((always_inline))

// These two copy each element to `place(row, column)`. The first needs dense rows.
template <typename From, typename Place>
INLINE void CopyRows(const From from, const Matrix matrix, const Place& place) {
  constexpr int kRowsAhead = 8;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    ForVectors(matrix.columns, [&](int64_t column, int count) LAMBDA {
      __builtin_prefetch(from.data + (row + kRowsAhead) * matrix.row_stride + column, 0, 2);
      store(place(row, column), from.template Load<Floats>(row * matrix.row_stride + column, count));
    });
  }
}

// Of each group of four lanes, those that the numbers name. From 4 on they are `b`'s.
template <int... kPicked, typename V>
INLINE V Mixed(V a, V b) {
  if constexpr (kLanes<V> == 4) {
    return V{(kPicked < 4 ? a : b)[kPicked % 4]...};
  } else {
    return V{(kPicked < 4 ? a : b)[kPicked % 4]..., (kPicked < 4 ? a : b)[kPicked % 4 + 4]...};
  }
}

// Four rows of as many columns as V has lanes. Each group of four lanes is turned on its own.
template <typename V, typename From, typename Place>
INLINE void TurnRows(const From from, int64_t step, int64_t row, int64_t column, const Place& place) {
  const auto part = [&](int i) LAMBDA { return from.template Load<Four>((column + i) * step + row); };
  V x[4];
  UNROLLED for (int i = 0; i < 4; ++i) {
#ifdef __AVX__
    asm("vinsertf128 $1, %2, %t1, %0" : "=x"(x[i]) : "x"(part(i)), "xm"(part(i + 4)));
#else
    x[i] = part(i);
#endif
  }
  const V pairs[] = {Mixed<0, 4, 1, 5>(x[0], x[1]), Mixed<0, 4, 1, 5>(x[2], x[3]), Mixed<2, 6, 3, 7>(x[0], x[1]),
                     Mixed<2, 6, 3, 7>(x[2], x[3])};
  UNROLLED for (int i = 0; i < 4; i += 2) {
    store(place(row + i, column), Mixed<0, 1, 4, 5>(pairs[i], pairs[i + 1]));
    store(place(row + i + 1, column), Mixed<2, 3, 6, 7>(pairs[i], pairs[i + 1]));
  }
}

template <typename From, typename Place>
INLINE void CopyColumns(const From from, const Matrix matrix, const Place& place) {
#ifdef __AVX__
  constexpr int kTurned = 8;
#else
  constexpr int kTurned = 4;
#endif
  constexpr int kColumnsAhead = 16;
  const int64_t step = matrix.column_stride;
  const int64_t rows = matrix.row_stride == 1 ? matrix.rows / 4 * 4 : 0;
  const int64_t columns = matrix.columns / kTurned * kTurned;
  for (int64_t column = 0; column < columns; column += kTurned) {
    for (int64_t row = 0; row < rows; row += 4) {
      UNROLLED for (int i = 0; i < kTurned; i += 4)
          __builtin_prefetch(from.data + (column + kColumnsAhead + i + (row >> 2 & 3)) * step + row, 0, 2);
      TurnRows<Vector<f32, kTurned>>(from, step, row, column, place);
    }
  }
  for (int64_t row = columns == matrix.columns ? rows : 0; row < matrix.rows; ++row) {
    for (int64_t column = row < rows ? columns : 0; column < matrix.columns; ++column)
      *place(row, column) = from.One(row * matrix.row_stride + column * step);
  }
}

// The last vector of each row is padded with zeros.
template <typename Place>
INLINE void Copy(const Matrix& matrix, const Place& place) {
  for (int64_t row = 0; matrix.columns % kWidth != 0 && row < matrix.rows; ++row)
    store(place(row, matrix.columns / kWidth * kWidth), Floats{});
  WithElements(matrix, [&](auto from) {
    matrix.column_stride == 1 ? CopyRows(from, matrix, place) : CopyColumns(from, matrix, place);
  });
}

void Widen(const Matrix& from, float* to, int64_t stride) {
  Copy(from, [=](int64_t row, int64_t column) LAMBDA { return to + row * stride + column; });
}

void Pack(const Matrix& from, const Panels& to) {
  Copy(from, [data = to.data, stride = to.stride](u64 row, u64 column)
                 LAMBDA { return data + column / kPanel * stride + row * kPanel + column % kPanel; });
}

template <typename T>
void NarrowTo(const float* from, int64_t stride, const Matrix to) {
  for (int64_t row = 0; row < to.rows; ++row, from += stride) {
    T* data = static_cast<T*>(to.data) + row * to.row_stride;
    if (to.column_stride == 1) {
      ForVectors(to.columns, [&](int64_t column, int count) LAMBDA {
        __builtin_prefetch(data + column + kBandRows, 1, 2);
        __builtin_prefetch(data + column + kBandRows * to.row_stride, 1, 2);
        const auto x = load<Floats>(from + column, count);
        store(data + column, __is_same(T, bf16) ? round_bf16(x) : x, count);
      });
      continue;
    }
    for (int64_t column = 0; column < to.columns; ++column)
      write(data[column * to.column_stride], __is_same(T, bf16) ? round_bf16(from[column]) : from[column]);
  }
}

void Narrow(const float* from, int64_t stride, const Matrix& to) {
  if (to.dtype == DType::kFloat32) return NarrowTo<f32>(from, stride, to);
  to.dtype == DType::kBFloat16 ? NarrowTo<bf16>(from, stride, to) : NarrowTo<f16>(from, stride, to);
}

void Add(const Matrix& from, float* to, int64_t stride) {
  WithElements(from, [matrix = from, to, stride](auto elements) {
    for (int64_t row = 0; row < matrix.rows; ++row) {
      float* sums = to + row * stride;
      const int64_t at = row * matrix.row_stride;
      ForVectors(matrix.column_stride == 1 ? matrix.columns : 0, [&](int64_t column, int count) LAMBDA {
        store(sums + column, load<Floats>(sums + column) + elements.template Load<Floats>(at + column, count));
      });
      for (int64_t column = 0; matrix.column_stride != 1 && column < matrix.columns; ++column)
        sums[column] += elements.One(at + column * matrix.column_stride);
    }
  });
}

// Left to itself, GCC moves the sums between registers, and spills one.
template <bool kPaired>
INLINE void Accumulate(Floats& sum, Floats left, Floats right) {
#ifdef __FMA__
  if constexpr (kPaired) {
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  } else {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  }
#else
  sum += left * right;
#endif
}

struct Strip {
  const float* rows[kStrip];
  int64_t step;  // From column to column.
  int64_t depth;
};

// The microkernel. At every fourth column it calls `fetch`, to get from memory what a later call will need.
template <int kUsed, bool kDense, bool kPaired, typename Fetch>
INLINE void MultiplyStrip(const Strip& strip, const float* panel, const Fetch& fetch, float* to, int64_t stride,
                          bool adds) {
  Floats sums[kStrip][kUsed] = {};
  const float* rows[kStrip];
  UNROLLED for (int row = 0; row < kStrip; ++row) {
    rows[row] = strip.rows[row];
    __builtin_prefetch(to + row * stride, 1);
  }
  const int64_t step = kDense ? 1 : strip.step;
  const auto add_column = [&](int64_t at) LAMBDA {
    Floats right[kUsed];
    UNROLLED for (int i = 0; i < kUsed; ++i) right[i] = load<Floats>(panel + i * kWidth);
    UNROLLED for (int row = 0; row < kStrip; ++row) {
      const auto left = splat<Floats>(rows[row][at]);
      UNROLLED for (int i = 0; i < kUsed; ++i) Accumulate<kPaired>(sums[row][i], left, right[i]);
    }
    panel += kPanel;
  };
  int64_t at = 0;
  for (const float* end = panel + strip.depth / 4 * 4 * kPanel; panel != end; at += 4 * step) {
    fetch(at);
    UNROLLED for (int i = 0; i < 4; ++i) add_column(at + i * step);
  }
  for (int64_t left = strip.depth % 4; left > 0; --left, at += step) add_column(at);
  UNROLLED for (int row = 0; row < kStrip; ++row) {
    UNROLLED for (int i = 0; i < kUsed; ++i) {
      float* place = to + row * stride + i * kWidth;
      store(place, adds ? sums[row][i] + load<Floats>(place) : sums[row][i]);
    }
  }
}

// `fetcher` gives the microkernel its `fetch`, for a strip and the number of a panel.
template <bool kDense, bool kPaired, typename Fetcher>
INLINE void MultiplyStrips(const Matrix left, const Panels right, float* to, int64_t stride, bool adds,
                           const Fetcher& fetcher) {
  const auto* data = static_cast<const float*>(left.data);
  for (int64_t first = 0; first < left.rows; first += kStrip, to += kStrip * stride) {
    Strip strip = {.step = left.column_stride, .depth = left.columns};
    // A strip that is not full repeats the last row.
    for (int row = 0; row < kStrip; ++row) strip.rows[row] = data + least(first + row, left.rows - 1) * left.row_stride;
    for (int64_t panel = 0, column = 0; column < right.columns; ++panel, column += kPanel) {
      const auto fetch = fetcher(strip, panel);
      WithCount<kVectors>((right.columns - column + kWidth - 1) / kWidth, [&](auto used) LAMBDA {
        MultiplyStrip<used.value, kDense, kPaired>(strip, right.data + panel * right.stride, fetch, to + column, stride,
                                                   adds);
      });
    }
  }
}

// The first panels each fetch some rows of the next strip. Wide panels are few, so each of those takes more rows.
void MultiplyBlock(const Matrix& left, const Panels& right, float* to, int64_t stride, bool adds) {
  constexpr int kRows = kWidth == 16 ? 4 : 1;
  const auto nothing = [](const Strip& /*strip*/, int64_t /*panel*/) LAMBDA { return [](int64_t /*at*/) LAMBDA {}; };
  if (left.column_stride != 1) return MultiplyStrips<false, false>(left, right, to, stride, adds, nothing);
  MultiplyStrips<true, false>(
      left, right, to, stride, adds, [step = left.row_stride](const Strip& strip, int64_t panel) LAMBDA {
        const float* ahead = strip.rows[0] + (panel * kRows < kStrip ? kStrip + panel * kRows : 0) * step;
        return [=](u64 at) LAMBDA { __builtin_prefetch(ahead + at / 4 % kRows * step + at, 0, 2); };
      });
}

#ifdef __AVX512F__
using Halves = Vector<u16, 2 * kWidth>;

// Unlike round_bf16 it flushes subnormals, as the product would.
INLINE Halves Rounded(Floats low, Floats high) {
  Halves halves;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(low), "v"(high));
  return halves;
}

// Of up to twice as many elements as a vector has floats.
INLINE Floats Neighbours(const bf16* from, int count) { return Floats(load_bits<Halves>(from, count)); }
INLINE Floats Neighbours(const f32* from, int count) {
  const Floats high = count > kWidth ? load<Floats>(from + kWidth, count - kWidth) : Floats{};
  return Floats(Rounded(load<Floats>(from, least(count, kWidth)), high));
}

// Of each lane of the one with that lane of the other.
template <typename T>
INLINE Floats Zipped(Floats first, Floats second) {
  using Bits = Vector<u32, kWidth>;
  if constexpr (__is_same(T, bf16)) return Floats(Bits(first) >> 16 | Bits(second));
  const Bits order = lane_numbers<Bits>() * 0x10001 + (kWidth << 16);
  Floats pairs;
  asm("vpermw %1, %2, %0" : "=v"(pairs) : "v"(Rounded(first, second)), "v"(order));
  return pairs;
}

template <typename T>
void PairFrom(const Matrix from, float* to, int64_t stride) {
  constexpr int kRowsAhead = 8;
  for (int64_t row = 0; row < from.rows; ++row, to += stride) {
    const T* data = static_cast<const T*>(from.data) + row * from.row_stride;
    int64_t at = 0;
    for (; from.column_stride == 1 && at + 2 * kWidth <= from.columns; at += 2 * kWidth) {
      UNROLLED for (int i = 0; i < 2 * kWidth; i += 64 / sizeof(T))
          __builtin_prefetch(data + kRowsAhead * from.row_stride + at + i, 0, 2);
      store(to + at / 2, Neighbours(data + at, 2 * kWidth));
    }
    for (T near[2 * kWidth]; at < from.columns; at += 2 * kWidth) {
      const auto count = static_cast<int>(least(2 * kWidth, from.columns - at));
      for (int i = 0; from.column_stride != 1 && i < count; ++i) near[i] = data[(at + i) * from.column_stride];
      store(to + at / 2, Neighbours(from.column_stride == 1 ? data + at : near, count));
    }
  }
}

void Pair(const Matrix& from, float* to, int64_t stride) {
  (from.dtype == DType::kFloat32 ? PairFrom<f32> : PairFrom<bf16>)(from, to, stride);
}

template <typename T>
void PackPairsFrom(const Matrix matrix, const Panels to) {
  constexpr int kRowsAhead = 16;
  for (int64_t row = 0; row < matrix.rows; row += 2) {
    ForVectors(matrix.columns, [&](u64 column, int count) LAMBDA {
      const auto part = [&](int64_t of) LAMBDA {
        const T* data = static_cast<const T*>(matrix.data) + of * matrix.row_stride + column;
        __builtin_prefetch(data + kRowsAhead * matrix.row_stride, 0, 3);
        return of < matrix.rows ? load<Floats>(data, count) : Floats{};
      };
      store(to.data + column / kPanel * to.stride + row / 2 * kPanel + column % kPanel,
            Zipped<T>(part(row), part(row + 1)));
    });
  }
}

void PackPairs(const Matrix& from, const Panels& to) {
  (from.dtype == DType::kFloat32 ? PackPairsFrom<f32> : PackPairsFrom<bf16>)(from, to);
}

void MultiplyPairs(const Matrix& left, const Panels& right, float* to, int64_t stride, bool adds, const Matrix& next) {
  constexpr int kLine = 64;
  const int64_t size = next.dtype == DType::kFloat32 ? 4 : 2;
  const int64_t length = next.columns * size + kLine / 2;
  const int64_t step = next.row_stride * size;
  const char* row = static_cast<const char*>(next.data);
  int64_t rows = next.rows;
  int64_t done = 0;
  const auto fetcher = [&](const Strip& /*strip*/, int64_t /*panel*/) LAMBDA {
    return [&](int64_t /*at*/) LAMBDA {
      if (rows == 0) return;
      __builtin_prefetch(row + done, 0, 2);
      __builtin_prefetch(row + done + kLine, 0, 2);
      if (done += 2 * kLine; done < length) return;
      done = 0;
      row += step;
      --rows;
    };
  };
  if (left.column_stride == 1) return MultiplyStrips<true, true>(left, right, to, stride, adds, fetcher);
  MultiplyStrips<false, true>(left, right, to, stride, adds, fetcher);
}

constexpr PairBlocks kPairBlocks = {Pair, PackPairs, MultiplyPairs};
constexpr const PairBlocks* kPairs = &kPairBlocks;
#else
constexpr const PairBlocks* kPairs = nullptr;
#endif

// For a right operand whose columns are dense: each element of the result is one dot product. Here and below,
// what is read side by side lies far apart, since memory is fastest in a few long streams.
template <int kRows, typename Right>
INLINE void SkinnyByColumns(const Matrix left, const Right right, const Matrix matrix, float* to, int64_t stride) {
  constexpr int kColumns = kRows == 1 ? 6 : 8 / kRows;
  const auto* data = static_cast<const float*>(left.data);
  const int64_t apart = (matrix.columns + kColumns - 1) / kColumns;
  for (int64_t first = 0; first < apart; ++first) {
    const auto column = [&](int i) LAMBDA { return least(first + i * apart, matrix.columns - 1); };
    Floats sums[kRows][kColumns] = {};
    int64_t starts[kColumns];
    UNROLLED for (int i = 0; i < kColumns; ++i) starts[i] = column(i) * matrix.column_stride;
    ForVectors(matrix.rows, [&](int64_t at, int count) LAMBDA {
      UNROLLED for (int i = 0; i < kColumns; ++i) {
        const auto x = right.template Load<Floats>(starts[i] + at, count);
        UNROLLED for (int row = 0; row < kRows; ++row) sums[row][i] +=
            x * load<Floats>(data + row * left.row_stride + at);
      }
    });
    UNROLLED for (int row = 0; row < kRows; ++row) {
      UNROLLED for (int i = 0; i < kColumns; ++i) to[row * stride + column(i)] = fold_lanes<Sum<Floats>>(sums[row][i]);
    }
  }
}

// For one whose rows are dense: a few of them at a time are added to the result.
template <int kRows, typename Right>
INLINE void SkinnyByRows(const Matrix left, const Right right, const Matrix matrix, float* to, int64_t stride) {
  constexpr int kDepth = kRows == 1 ? 6 : 4;
  const auto* data = static_cast<const float*>(left.data);
  const int64_t apart = matrix.rows / kDepth;
  const auto add_rows = [&](int64_t first, auto depth) LAMBDA {
    Floats factors[kRows][depth.value];
    UNROLLED for (int row = 0; row < kRows; ++row) {
      UNROLLED for (int i = 0; i < depth.value; ++i) factors[row][i] =
          splat<Floats>(data[row * left.row_stride + first + i * apart]);
    }
    ForVectors(matrix.columns, [&](int64_t column, int count) LAMBDA {
      Floats sums[kRows] = {};
      UNROLLED for (int i = 0; i < depth.value; ++i) {
        const int64_t at = (first + i * apart) * matrix.row_stride + column;
        const auto x = right.template Load<Floats>(at, count);
        UNROLLED for (int row = 0; row < kRows; ++row) sums[row] += x * factors[row][i];
      }
      UNROLLED for (int row = 0; row < kRows; ++row) {
        float* place = to + row * stride + column;
        store(place, first == 0 ? sums[row] : sums[row] + load<Floats>(place));
      }
    });
  };
  for (int64_t first = 0; first < apart; ++first) add_rows(first, Count<kDepth>());
  for (int64_t first = apart * kDepth; first < matrix.rows; ++first) add_rows(first, Count<1>());
}

void MultiplySkinny(const Matrix& left, const Matrix& right, float* to, int64_t stride) {
  WithElements(right, [&](auto elements) {
    WithCount<kSkinnyRows>(left.rows, [&](auto rows) {
      right.row_stride == 1 ? SkinnyByColumns<rows.value>(left, elements, right, to, stride)
                            : SkinnyByRows<rows.value>(left, elements, right, to, stride);
    });
  });
}

float Exponentiate(float* scores, int64_t seen, int64_t width, float shift) {
  Floats sum = {};
  ForVectors(seen, [&](int64_t at, int count) LAMBDA {
    Floats power = exp(load<Floats>(scores + at) - shift);
    if (count < kWidth) power = first_lanes(count, power, Floats{});
    store(scores + at, power);
    sum += power;
  });
  for (int64_t at = (seen + kWidth - 1) / kWidth * kWidth; at < width; at += kWidth) store(scores + at, Floats{});
  return fold_lanes<Sum<Floats>>(sum);
}

float Largest(const float* row, int64_t count) {
  const auto lowest = splat<Floats>(-infinity());
  Maximum<Floats> best{lowest};
  ForVectors(count, [&](int64_t at, int used) LAMBDA {
    best.add(used < kWidth ? first_lanes(used, load<Floats>(row + at), lowest) : load<Floats>(row + at));
  });
  return fold(best);
}

void Scale(float* row, int64_t count, float factor) {
  for (int64_t at = 0; at < count; at += kWidth) store(row + at, load<Floats>(row + at) * factor);
}

float Dot(const float* left, const float* right, int64_t count) {
  Floats sum = {};
  ForVectors(count, [&](int64_t at, int used)
                        LAMBDA { sum += load<Floats>(left + at, used) * load<Floats>(right + at, used); });
  return fold_lanes<Sum<Floats>>(sum);
}

void ThroughSoftmax(float* row, const float* shares, int64_t count, float mean, float factor) {
  for (int64_t at = 0; at < count; at += kWidth)
    store(row + at, load<Floats>(shares + at) * (load<Floats>(row + at) - mean) * factor);
}

// A score so far below another adds exactly nothing beside it.
int64_t Reach(const Matrix& mask) {
  constexpr float kHidden = -1e30F;
  constexpr int kRun = 32;
  int64_t reach = 0;
  WithElements(mask, [&](auto elements) {
    for (int64_t row = mask.rows - 1; row >= 0 && reach < mask.columns; --row) {
      const int64_t at = row * mask.row_stride;
      int64_t end = mask.columns;
      for (; mask.column_stride == 1 && end >= kRun; end -= kRun) {
        Maximum<Floats> best{splat<Floats>(kHidden)};
        UNROLLED for (int i = kWidth; i <= kRun; i += kWidth) best.add(elements.template Load<Floats>(at + end - i));
        if (fold(best) != kHidden) break;
      }
      while (end > 0 && elements.One(at + (end - 1) * mask.column_stride) <= kHidden) --end;
      reach = end == 0 ? mask.columns : greatest(reach, end);
      if (mask.row_stride == 0) break;
    }
  });
  return reach;
}

// Each tap is loaded once for several neighbouring windows.
void ConvolveLine(const WindowLine& from, const Matrix& to) {
  constexpr int kWindows = 8;
  const WindowLine line = from;
  const int64_t channels = to.columns;
  ForVectors(channels, [&](int64_t channel, int count) LAMBDA {
    const Floats bias = line.bias == nullptr ? Floats{} : load<Floats>(line.bias + channel, count);
    for (int64_t first = 0; first < to.rows; first += kWindows) {
      Floats sums[kWindows];
      int64_t windows[kWindows];
      UNROLLED for (int i = 0; i < kWindows; ++i) {
        sums[i] = bias;
        windows[i] = least(first + i, to.rows - 1);
      }
      const float* tap = line.taps + channel;
      for (int64_t y = 0; y < line.height; ++y) {
        const float* pixel = line.image + y * line.line_stride + channel;
        for (int64_t x = 0; x < line.width; ++x, tap += channels, pixel += channels) {
          const auto factor = load<Floats>(tap, count);
          UNROLLED for (int i = 0; i < kWindows; ++i) sums[i] +=
              factor * load<Floats>(pixel + windows[i] * line.window_stride, count);
        }
      }
      UNROLLED for (int i = 0; i < kWindows; ++i)
          store(static_cast<float*>(to.data) + windows[i] * channels + channel, sums[i], count);
    }
  });
}

constexpr Blocks kBlocks = {kPanel,        Widen,          Narrow,       Add,          Pack,
                            MultiplyBlock, MultiplySkinny, Exponentiate, Largest,      Scale,
                            Dot,           ThroughSoftmax, Reach,        ConvolveLine, kPairs};

#undef LAMBDA
#undef UNROLLED

}  // namespace blocks
}  // namespace

template <>
const Blocks& BlocksFor<MATCHSTICK_VECTOR_BYTES>() {
  return blocks::kBlocks;
}

}  // namespace matchstick::compiler
