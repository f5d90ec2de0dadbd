// Views: the same storage under other sizes, strides and offset.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

// Python's "to the end" is 2^63 - 1, on which arithmetic would overflow.
constexpr int64_t kEndless = int64_t{1} << 60;

void EraseDim(FakeTensor& tensor, int64_t dim) {
  tensor.sizes.erase(tensor.sizes.begin() + dim);
  tensor.strides.erase(tensor.strides.begin() + dim);
}

Exprs ResolveSizes(const FakeTensor& tensor, Exprs sizes, Shapes& shapes) {
  const auto free = std::ranges::find(sizes, Expr(-1));
  for (Expr& size : sizes) size = free != sizes.end() && &size == &*free ? 1 : shapes.AsSize(size);
  if (std::ranges::any_of(sizes, [](const Expr& size) { return size.is_constant() && size.constant() < 0; })) {
    throw ShapeError("a size is negative");
  }
  if (free != sizes.end()) {
    if (Product(sizes) == 0) throw ShapeError("the size -1 could be anything beside a size of 0");
    *free = shapes.AsSize(FloorDiv(tensor.numel(), Product(sizes)));
  }
  if (!shapes.Equal(Product(sizes), tensor.numel())) {
    throw ShapeError(absl::StrCat("its ", shapes.Hint(tensor.numel()), " elements do not fit the sizes asked for"));
  }
  for (Expr& size : sizes) size = shapes.Simplify(size);
  return sizes;
}

Fake View(const Call& call) {
  const std::optional<FakeTensor> view = ViewAs(call.Tensor("self"), call.Ints("size"), call.shapes());
  if (!view) throw ShapeError("its strides allow no such view; reshape would copy");
  return Fake::Of(*view);
}

Fake Permute(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  Dims order = PlainOrder(self.rank());
  if (call.op() == "permute") {
    order = call.FixedList("dims");
    for (int64_t& dim : order) dim = WrapDim(dim, self.rank());
    if (!std::ranges::is_permutation(order, PlainOrder(self.rank()))) throw ShapeError("these are not its dimensions");
  } else if (call.op() == "t") {
    if (self.rank() > 2) throw ShapeError("it has more than two dimensions");
    std::ranges::reverse(order);
  } else if (const int64_t a = call.Dim("dim0", self.rank()), b = call.Dim("dim1", self.rank()); a != b) {
    std::swap(order[a], order[b]);
  }
  FakeTensor view = self;
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    view.sizes[dim] = self.sizes[order[dim]];
    view.strides[dim] = self.strides[order[dim]];
  }
  return Fake::Of(view);
}

Fake Expanded(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  Exprs sizes = call.Ints("size");
  for (int64_t dim = 0, own = self.rank() - std::ssize(sizes); dim < std::ssize(sizes); ++dim, ++own) {
    sizes[dim] = sizes[dim] == -1 && own >= 0 ? self.sizes[own] : call.shapes().AsSize(sizes[dim]);
    if (sizes[dim].is_constant() && sizes[dim].constant() < 0) throw ShapeError("a size is negative");
  }
  return Fake::Of(Expand(self, sizes, call.shapes()));
}

Fake Squeeze(const Call& call) {
  FakeTensor view = call.Tensor("self");
  if (call.Has("dim") && call.Ints("dim").empty()) return Fake::Of(view);
  const Dims dims = call.ReducedDims("dim", view.rank());
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    if (call.shapes().Equal(view.sizes[*dim], 1)) EraseDim(view, *dim);
  }
  return Fake::Of(view);
}

Fake Unsqueeze(const Call& call) {
  FakeTensor view = call.Tensor("self");
  const int64_t dim = call.Dim("dim", view.rank() + 1);
  view.strides.insert(view.strides.begin() + dim, dim < view.rank() ? view.sizes[dim] * view.strides[dim] : 1);
  view.sizes.insert(view.sizes.begin() + dim, 1);
  return Fake::Of(view);
}

Expr ClampedBound(const Expr& given, const Expr& size, Shapes& shapes) {
  if (given.is_constant() && given.constant() > kEndless) return size;
  if (given.is_constant() && given.constant() < -kEndless) return 0;
  if (shapes.AtMost(0, given)) return shapes.AtMost(given, size) ? given : size;
  return shapes.AtMost(0, given + size) ? given + size : 0;
}

Fake Slice(const Call& call) {
  FakeTensor view = call.Tensor("self");
  if (view.rank() == 0) throw ShapeError("it has no dimension to slice");
  Shapes& shapes = call.shapes();
  const int64_t dim = call.Dim("dim", view.rank());
  const int64_t step = call.Fixed("step");
  if (step <= 0) throw ShapeError("the step is not positive");
  const Expr start = call.Has("start") ? ClampedBound(call.Int("start"), view.sizes[dim], shapes) : 0;
  const Expr end = call.Has("end") ? ClampedBound(call.Int("end"), view.sizes[dim], shapes) : view.sizes[dim];
  view.offset = view.offset + start * view.strides[dim];
  view.sizes[dim] = shapes.AtMost(start, end) ? shapes.AsSize(FloorDiv(end - start - 1, step) + 1) : 0;
  view.strides[dim] = view.strides[dim] * step;
  return Fake::Of(view);
}

Fake Select(const Call& call) {
  FakeTensor view = call.Tensor("self");
  if (view.rank() == 0) throw ShapeError("it has no dimension to select from");
  Shapes& shapes = call.shapes();
  const int64_t dim = call.Dim("dim", view.rank());
  const Expr index = call.Int("index") + (shapes.Less(call.Int("index"), 0) ? view.sizes[dim] : 0);
  if (shapes.Less(index, 0) || !shapes.Less(index, view.sizes[dim])) {
    throw ShapeError(absl::StrCat("index ", shapes.Hint(call.Int("index")), " is out of range in dimension ", dim));
  }
  view.offset = view.offset + index * view.strides[dim];
  EraseDim(view, dim);
  return Fake::Of(view);
}

Fake AsStrided(const Call& call) {
  FakeTensor view = call.Tensor("self");
  const FakeStorage& storage = *view.storage;
  Require(storage.origin && storage.size, "only LibTorch knows its storage");
  view.sizes = call.Sizes("size");
  view.strides = call.Ints("stride");
  if (view.sizes.size() != view.strides.size()) throw ShapeError("there are not as many strides as sizes");
  if (call.Has("storage_offset")) view.offset = call.Int("storage_offset") - *storage.origin;
  const Expr start = *storage.origin + view.offset;
  const auto negative = [&](const Expr& value) { return call.shapes().Less(value, 0); };
  if (std::ranges::any_of(view.strides, negative) || negative(start) ||
      (view.numel() != 0 && negative(*storage.size - start - Extent(view)))) {
    throw ShapeError("the view reaches outside its storage");
  }
  return Fake::Of(view);
}

Fake Diagonal(const Call& call) {
  FakeTensor view = call.Tensor("self");
  Shapes& shapes = call.shapes();
  const int64_t rows = call.Dim("dim1", view.rank());
  const int64_t columns = call.Dim("dim2", view.rank());
  if (rows == columns) throw ShapeError("the two dimensions are the same");
  const int64_t above = std::max<int64_t>(call.Fixed("offset"), 0);
  const int64_t below = above - call.Fixed("offset");
  const Expr height = view.sizes[rows] - below;
  const Expr width = view.sizes[columns] - above;
  const Expr shorter = shapes.AtMost(height, width) ? height : width;
  const Expr length = shapes.AtMost(shorter, 0) ? 0 : shapes.AsSize(shorter);
  if (length != 0) view.offset = view.offset + view.strides[columns] * above + view.strides[rows] * below;
  view.sizes.push_back(length);
  view.strides.push_back(view.strides[rows] + view.strides[columns]);
  EraseDim(view, std::max(rows, columns));
  EraseDim(view, std::min(rows, columns));
  return Fake::Of(view);
}

Fake Unfold(const Call& call) {
  FakeTensor view = call.Tensor("self");
  Require(view.rank() > 0, "it has no dimensions");
  const int64_t dim = call.Dim("dimension", view.rank());
  const Expr window = call.Sizes("size")[0];
  const int64_t step = call.Fixed("step");
  if (step <= 0 || call.shapes().Less(view.sizes[dim], window)) throw ShapeError("the windows do not fit");
  view.sizes.push_back(window);
  view.strides.push_back(view.strides[dim]);
  view.sizes[dim] = call.shapes().AsSize(FloorDiv(view.sizes[dim] - window, step) + 1);
  view.strides[dim] = view.strides[dim] * step;
  return Fake::Of(view);
}

}  // namespace

// Each run of dimensions that is contiguous in itself must be covered by a run of the new ones.
std::optional<FakeTensor> ViewAs(const FakeTensor& tensor, Exprs sizes, Shapes& shapes) {
  FakeTensor view = tensor;
  view.sizes = ResolveSizes(tensor, std::move(sizes), shapes);
  if (view.sizes == tensor.sizes) return view;
  view.strides = ContiguousStrides(view.sizes);
  if (tensor.numel() == 0 || tensor.numel() == 1) return view;
  Dims moving = PlainOrder(tensor.rank());
  std::erase_if(moving, [&](int64_t dim) { return tensor.sizes[dim] == 1; });
  int64_t next = view.rank() - 1;
  while (!moving.empty()) {
    const Expr base = tensor.strides[moving.back()];
    Expr run = 1;
    for (; !moving.empty() && shapes.Equal(tensor.strides[moving.back()], run * base); moving.pop_back()) {
      run = run * tensor.sizes[moving.back()];
    }
    Expr covered = 1;
    for (; next >= 0 && (view.sizes[next] == 1 || moving.empty() || shapes.Less(covered, run)); --next) {
      view.strides[next] = covered * base;
      covered = covered * view.sizes[next];
    }
    if (!shapes.Equal(covered, run)) return std::nullopt;
  }
  return view;
}

RuleRows ViewRules() {
  return {
      {"alias detach lift_fresh", "self", [](const Call& call) { return Fake::Of(call.Tensor("self")); }},
      {"view _unsafe_view", "self size", View},
      {"permute", "self dims", Permute},
      {"t", "self", Permute},
      {"transpose.int", "self dim0 dim1", Permute},
      {"expand", "self size implicit", Expanded},
      {"squeeze", "self", Squeeze},
      {"squeeze.dim squeeze.dims", "self dim", Squeeze},
      {"unsqueeze", "self dim", Unsqueeze},
      {"slice.Tensor", "self dim=0 start end step=1", Slice},
      {"select.int", "self dim index", Select},
      {"as_strided", "self size stride storage_offset", AsStrided},
      {"diagonal", "self offset=0 dim1=0 dim2=1", Diagonal},
      {"unfold", "self dimension size step", Unfold},
  };
}

}  // namespace matchstick::compiler
