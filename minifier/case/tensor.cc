#include "minifier/case/tensor.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace matchstick {

int64_t CountElements(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

std::optional<Sizes> DenseOrder(const Tensor& tensor) {
  Sizes order = PlainOrder(std::ssize(tensor.sizes));
  if (IsContiguous(tensor)) return order;
  // Of two dimensions with one stride, the one of size 1 is the inner.
  std::stable_sort(order.begin(), order.end(), [&](int64_t left, int64_t right) {
    return std::pair(tensor.strides[left], tensor.sizes[left]) > std::pair(tensor.strides[right], tensor.sizes[right]);
  });
  return DenseStrides(tensor.sizes, order) == tensor.strides ? std::optional(order) : std::nullopt;
}

bool IsContiguous(const Tensor& tensor) { return tensor.strides == ContiguousStrides(tensor.sizes); }

bool Covers(const Tensor& tensor, const Storage& storage) {
  return tensor.offset == 0 && tensor.dtype == storage.dtype && CountElements(tensor.sizes) == storage.size &&
         DenseOrder(tensor).has_value();
}

int64_t Extent(const Tensor& tensor) {
  if (CountElements(tensor.sizes) == 0) return tensor.offset;
  int64_t last = tensor.offset;
  for (size_t dim = 0; dim < tensor.sizes.size(); ++dim) last += (tensor.sizes[dim] - 1) * tensor.strides[dim];
  return last + 1;
}

std::vector<int64_t> Positions(const Tensor& tensor) {
  std::vector<int64_t> positions = {tensor.offset};
  for (size_t dim = 0; dim < tensor.sizes.size(); ++dim) {
    std::vector<int64_t> inner;
    inner.reserve(positions.size() * tensor.sizes[dim]);
    for (const int64_t position : positions) {
      for (int64_t i = 0; i < tensor.sizes[dim]; ++i) inner.push_back(position + i * tensor.strides[dim]);
    }
    positions = std::move(inner);
  }
  return positions;
}

Sizes IndexOf(const Tensor& tensor, int64_t position) {
  Sizes index(tensor.sizes.size());
  for (size_t dim = 0; dim < index.size(); ++dim) {
    index[dim] = (position - tensor.offset) / tensor.strides[dim] % tensor.sizes[dim];
  }
  return index;
}

}  // namespace matchstick
