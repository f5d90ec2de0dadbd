#include "compiler/fake/tensor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/errors.h"

namespace matchstick::compiler {

std::string ToString(const Fake& value) {
  if (value.kind == Fake::Kind::kInt) return ToString(value.number);
  if (value.kind == Fake::Kind::kList) {
    const auto append = [](std::string* out, const Fake& item) { *out += ToString(item); };
    return absl::StrCat("(", absl::StrJoin(value.items, ", ", append), ")");
  }
  if (value.kind != Fake::Kind::kTensor) return value.kind == Fake::Kind::kNone ? "None" : "object";
  const FakeTensor& tensor = value.tensor;
  std::string text = Name(tensor.dtype) + ToString(tensor.sizes);
  if (!tensor.opaque && !IsContiguous(tensor, Shapes())) absl::StrAppend(&text, " strides ", ToString(tensor.strides));
  if (tensor.offset != 0) absl::StrAppend(&text, " at ", ToString(tensor.offset));
  if (tensor.device != Device()) absl::StrAppend(&text, " on ", Name(tensor.device));
  return text;
}

std::set<int> GroupsOf(const Fake& value) {
  std::set<int> groups;
  if (value.tensor.storage) groups.insert(value.tensor.storage->group);
  for (const Fake& item : value.items) groups.merge(GroupsOf(item));
  return groups;
}

Fake Simplified(Fake value, const Shapes& shapes) {
  for (Fake& item : value.items) item = Simplified(std::move(item), shapes);
  for (Expr& size : value.tensor.sizes) size = shapes.Simplify(size);
  for (Expr& stride : value.tensor.strides) stride = shapes.Simplify(stride);
  value.number = shapes.Simplify(value.number);
  return value;
}

Dims ChannelsLastOrder(int64_t rank) {
  Dims order = PlainOrder(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Dims OrderOf(const Exprs& sizes, const std::vector<FakeTensor>& operands, const Shapes& shapes) {
  const auto rank = static_cast<int64_t>(sizes.size());
  Dims order = PlainOrder(rank);
  const auto plain = [&](const FakeTensor& operand) { return operand.sizes == sizes && IsContiguous(operand, shapes); };
  if (std::ranges::all_of(operands, plain)) return order;

  // Positive if `first` belongs further out than `second`. The first operand that moves along both decides.
  const auto compare = [&](int64_t first, int64_t second) {
    for (const FakeTensor& operand : operands) {
      const auto stride = [&](int64_t dim) {
        const int64_t own = dim - (rank - operand.rank());
        return own < 0 || (operand.sizes[own] == 1 && sizes[dim] != 1) ? 0 : shapes.Hint(operand.strides[own]);
      };
      if (stride(first) == 0 || stride(second) == 0) continue;
      if (stride(first) != stride(second)) return stride(first) > stride(second) ? 1 : -1;
      if (shapes.Hint(sizes[first]) > shapes.Hint(sizes[second])) return 1;
    }
    return 0;
  };
  // This is no total order, so the sort must be the very one that eager uses: insertion, innermost first.
  std::ranges::reverse(order);
  for (int64_t next = 1; next < rank; ++next) {
    for (int64_t moving = next, other = next - 1; other >= 0; --other) {
      const int comparison = compare(order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison == 0) continue;
      std::swap(order[other], order[moving]);
      moving = other;
    }
  }
  std::ranges::reverse(order);
  return order;
}

Dims OrderOf(const FakeTensor& tensor, const Shapes& shapes) { return OrderOf(tensor.sizes, {tensor}, shapes); }

bool HasStrides(const FakeTensor& tensor, const Exprs& strides, const Shapes& shapes) {
  for (int64_t dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.sizes[dim] != 1 && !shapes.KnownEqual(tensor.strides[dim], strides[dim])) return tensor.numel() == 0;
  }
  return true;
}

bool IsContiguous(const FakeTensor& tensor, const Shapes& shapes) {
  return HasStrides(tensor, ContiguousStrides(tensor.sizes), shapes);
}

bool IsDense(const FakeTensor& tensor, const Shapes& shapes) {
  return HasStrides(tensor, DenseStrides(tensor.sizes, OrderOf(tensor, shapes)), shapes);
}

bool SameSizes(const Exprs& left, const Exprs& right, const Shapes& shapes) {
  return std::ranges::equal(left, right, [&](const Expr& a, const Expr& b) { return shapes.KnownEqual(a, b); });
}

Expr Extent(const FakeTensor& tensor) {
  Expr extent = 1;
  for (int64_t dim = 0; dim < tensor.rank(); ++dim) extent = extent + (tensor.sizes[dim] - 1) * tensor.strides[dim];
  return tensor.numel() == 0 ? 0 : extent;
}

Exprs Broadcast(const Exprs& left, const Exprs& right, Shapes& shapes) {
  if (left.size() < right.size()) return Broadcast(right, left, shapes);
  Exprs sizes = left;
  for (size_t dim = left.size() - right.size(), own = 0; own < right.size(); ++dim, ++own) {
    if (sizes[dim] == 1) sizes[dim] = right[own];
    if (right[own] != 1 && !shapes.Equal(sizes[dim], right[own])) {
      throw ShapeError(absl::StrCat("sizes ", shapes.Hint(sizes[dim]), " and ", shapes.Hint(right[own]),
                                    " do not broadcast in dimension ", dim));
    }
  }
  return sizes;
}

FakeTensor Expand(FakeTensor tensor, const Exprs& sizes, Shapes& shapes) {
  if (tensor.sizes.size() > sizes.size()) throw ShapeError("it cannot be expanded to fewer dimensions");
  const size_t added = sizes.size() - tensor.sizes.size();
  tensor.sizes.insert(tensor.sizes.begin(), added, 1);
  tensor.strides.insert(tensor.strides.begin(), added, 0);
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (tensor.sizes[dim] == 1) {
      if (sizes[dim] != 1) tensor.strides[dim] = 0;
    } else if (!shapes.Equal(tensor.sizes[dim], sizes[dim])) {
      throw ShapeError(absl::StrCat("size ", shapes.Hint(tensor.sizes[dim]), " cannot be expanded to ",
                                    shapes.Hint(sizes[dim]), " in dimension ", dim));
    }
  }
  tensor.sizes = sizes;
  return tensor;
}

int64_t WrapDim(int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  if (dim < -count || dim >= count) throw ShapeError(absl::StrCat("there is no dimension ", dim, " among ", rank));
  return dim < 0 ? dim + count : dim;
}

}  // namespace matchstick::compiler
