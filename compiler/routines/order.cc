// Sorting and selecting. Each key becomes an unsigned integer of the same order, with its position in the low bits, so
// that an entry is one number and no two are equal.
#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/routines/matrices.h"
#include <boost/sort/pdqsort/pdqsort.hpp>

namespace matchstick::compiler {
namespace {

constexpr int kPositionBits = 32;
// What an element costs, in multiplications.
constexpr int64_t kSortingCost = 64;
// From this many elements for each one that is wanted, eager keeps a heap.
constexpr int64_t kHeapRatio = 64;

// A NaN comes after all else, and the two zeros are equal.
template <typename Bits, typename Key>
Bits OrderedBits(Key key) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  if constexpr (std::is_floating_point_v<Key>) {
    const auto bits = std::bit_cast<Bits>(key + 0);
    return std::isnan(key) ? ~Bits{0} : bits ^ ((bits & kSign) != 0 ? ~Bits{0} : kSign);
  } else {
    return static_cast<Bits>(key) ^ kSign;
  }
}

// The steps are those that eager takes, since they decide among equal keys.
template <typename Entry>
void BringForward(std::span<Entry> row, int64_t count, Ordering ordering) {
  const auto by_key = [](Entry left, Entry right) { return left >> kPositionBits < right >> kPositionBits; };
  if (ordering == Ordering::kStable) return boost::sort::pdqsort_branchless(row.begin(), row.end());
  if (ordering == Ordering::kUnstable) return std::sort(row.begin(), row.end(), by_key);
  if (count * kHeapRatio <= std::ssize(row))
    return std::partial_sort(row.begin(), row.begin() + count, row.end(), by_key);
  std::nth_element(row.begin(), row.begin() + count - 1, row.end(), by_key);
  if (ordering == Ordering::kTop) std::sort(row.begin(), row.begin() + count - 1, by_key);
}

template <typename Key, typename Bits, typename Entry>
void OrderRows(const RoutineCall& call) {
  const Array &keys = call.arrays[0], &ranks = call.arrays[1], &positions = call.arrays[2];
  const int64_t length = keys.sizes[3];
  const int64_t count = positions.sizes[3];
  const Bits flip = call.numbers[0] != 0 ? ~Bits{0} : 0;
  const auto ordering = static_cast<Ordering>(call.numbers[1]);
  const auto work = [&](int64_t row, float* const* buffers) {
    const std::span entries(reinterpret_cast<Entry*>(buffers[0]), length);
    const Key* from = static_cast<const Key*>(keys.data) + row * keys.strides[2];
    for (int64_t at = 0, step = keys.strides[3]; auto& entry : entries) {
      entry = Entry{OrderedBits<Bits>(from[at * step]) ^ flip} << kPositionBits | at;
      ++at;
    }
    int64_t first = 0;
    if (ranks.data != nullptr) {
      first = static_cast<const int64_t*>(ranks.data)[row * ranks.strides[2]];
      std::nth_element(entries.begin(), entries.begin() + first, entries.end());
    } else {
      BringForward(entries, count, ordering);
    }
    int64_t* to = static_cast<int64_t*>(positions.data) + row * positions.strides[2];
    for (int64_t at = 0; at < count; ++at) to[at] = static_cast<uint32_t>(entries[first + at]);
  };
  const auto floats = static_cast<int64_t>(length * sizeof(Entry) / sizeof(float));
  ShareItems(call.workers, WorkersFor(call.workers, keys.sizes[2] * length * kSortingCost), keys.sizes[2], {floats},
             work);
}

}  // namespace

void Order(const RoutineCall& call) {
  switch (call.arrays[0].dtype) {
    case DType::kFloat32:
      return OrderRows<float, uint32_t, uint64_t>(call);
    case DType::kInt32:
      return OrderRows<int32_t, uint32_t, uint64_t>(call);
    case DType::kFloat64:
      return OrderRows<double, uint64_t, __uint128_t>(call);
    default:
      return OrderRows<int64_t, uint64_t, __uint128_t>(call);
  }
}

}  // namespace matchstick::compiler
