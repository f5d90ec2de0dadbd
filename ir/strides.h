// How a tensor's elements lie in memory. A `Number` is an integer, or the compiler's symbolic size.
#ifndef MATCHSTICK_IR_STRIDES_H_
#define MATCHSTICK_IR_STRIDES_H_

#include <cstdint>
#include <numeric>
#include <vector>

namespace matchstick {

// The order of dimensions in memory, outermost first; or a list of dimensions.
using Dims = std::vector<int64_t>;

inline Dims PlainOrder(int64_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// As in PyTorch, an empty dimension takes the room of one of size 1.
template <typename Number = int64_t>
std::vector<Number> DenseStrides(const std::vector<Number>& sizes, const Dims& order) {
  std::vector<Number> strides(sizes.size());
  Number next = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    strides[*dim] = next;
    if (sizes[*dim] != 0) next = next * sizes[*dim];
  }
  return strides;
}

template <typename Number = int64_t>
std::vector<Number> ContiguousStrides(const std::vector<Number>& sizes) {
  return DenseStrides(sizes, PlainOrder(std::ssize(sizes)));
}

}  // namespace matchstick

#endif  // MATCHSTICK_IR_STRIDES_H_
