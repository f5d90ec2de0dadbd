// Reading and writing at computed positions, and copy_, to which all other mutation is decomposed.
#include <algorithm>

#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

FakeTensor IndexTensor(const Call& call, const Argument& argument, const FakeTensor& self) {
  FakeTensor index = call.Tensor(argument);
  Require(index.dtype == DType::kInt64 || index.dtype == DType::kInt32, "its index is not of integers");
  Require(index.device == self.device, "its index is on another device");
  Require(!call.op().ends_with('_') || index.storage->group != self.storage->group, "its index overlaps it");
  // A kernel that meets a bad index goes on with element 0, and the error is raised after it.
  Require(call.shapes().Less(0, self.numel()) && index.numel() != 0, "it is empty");
  return index;
}

FakeTensor AlongIndex(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  FakeTensor index = IndexTensor(call, call.Raw("index"), self);
  Require(self.rank() > 0 && index.rank() > 0, "it has no dimensions");
  if (index.rank() != self.rank()) throw ShapeError("the index has another rank");
  for (int64_t dim = 0, along = call.Dim("dim", self.rank()); dim < self.rank(); ++dim) {
    if (dim != along && !call.shapes().AtMost(index.sizes[dim], self.sizes[dim]))
      throw ShapeError("the index is larger");
  }
  return index;
}

Fake Gathered(const Call& call) {
  return Fake::Of(call.New(call.Tensor("self").dtype, call.Tensor("self").device, AlongIndex(call).sizes));
}

Fake Selected(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  const FakeTensor index = IndexTensor(call, call.Raw("index"), self);
  Require(self.rank() > 0 && index.rank() <= 1, "its ranks are unusual");
  Exprs sizes = self.sizes;
  sizes[call.Dim("dim", self.rank())] = index.numel();
  return Fake::Of(call.New(self.dtype, self.device, sizes));
}

Fake Embedded(const Call& call) {
  const FakeTensor weight = call.Tensor("weight");
  if (weight.rank() != 2) throw ShapeError("the weight is not a matrix");
  Exprs sizes = IndexTensor(call, call.Raw("indices"), weight).sizes;
  sizes.push_back(weight.sizes[1]);
  return Fake::Of(call.New(weight.dtype, weight.device, sizes));
}

// Eager iterates over `self` with a stride of 0 along the indices' dimensions, and over the indices.
Fake Indexed(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  const AdvancedIndex index = ReadAdvancedIndex(call);
  const auto placed = [&](Exprs strides, int64_t at, int64_t zeros) {
    strides.insert(strides.begin() + at, zeros, 0);
    strides.resize(index.sizes.size(), 0);
    return FakeTensor{.sizes = index.sizes, .strides = strides};
  };
  Exprs strides;
  for (const int64_t dim : index.others) strides.push_back(self.strides[dim]);
  std::vector<FakeTensor> operands = {placed(strides, index.first, index.indices[0].rank())};
  for (const FakeTensor& each : index.indices) operands.push_back(placed(each.strides, 0, index.first));
  return Fake::Of(call.New(self.dtype, self.device, index.sizes, OrderOf(index.sizes, operands, call.shapes())));
}

Fake Flipped(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  call.ReducedDims("dims", self.rank());
  return Fake::Of(call.New(self.dtype, self.device, self.sizes, OrderOf(self, call.shapes())));
}

// Ours. Along each dimension, position i holds the element (i * scale + offset) // divisor, or else the nearest one.
Fake Resampled(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  Require(call.shapes().Less(0, self.numel()), "it is empty");
  return Fake::Of(call.New(self.dtype, self.device, call.Sizes("size"), OrderOf(self, call.shapes())));
}

FakeTensor Written(const Call& call) {
  FakeTensor self = call.Tensor("self");
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    Require(self.strides[dim] != 0 || self.sizes[dim] == 1, "several of its elements share memory");
  }
  return self;
}

Fake CopiedInto(const Call& call) {
  const FakeTensor self = Written(call);
  Require(Expand(call.Tensor("src"), self.sizes, call.shapes()).device == self.device, "it moves between devices");
  return Fake::Of(self);
}

void CheckScattered(const Call& call, const FakeTensor& values, bool adds) {
  const FakeTensor self = call.Tensor("self");
  Require(values.dtype == self.dtype && values.device == self.device, "its values are of another dtype or device");
  Require(values.storage->group != self.storage->group, "its values overlap it");
  Require(!adds || ItemSize(self.dtype) >= 4, "it adds in a narrow dtype");
  Require(self.device.kind == Device::Kind::kCpu || !call.graph().context().deterministic, "it must be deterministic");
}

Fake Scattered(const Call& call) {
  const FakeTensor index = AlongIndex(call);
  const FakeTensor values = call.Tensor("src");
  CheckScattered(call, values, /*adds=*/call.op() != "scatter_");
  const auto fits = [&](const Expr& left, const Expr& right) { return call.shapes().AtMost(left, right); };
  if (!std::ranges::equal(index.sizes, values.sizes, fits)) throw ShapeError("the index is larger than the values");
  return Fake::Of(Written(call));
}

Fake Put(const Call& call) {
  const AdvancedIndex index = ReadAdvancedIndex(call);
  Require(call.Tensor("values").sizes.size() <= index.sizes.size(), "its values have extra dimensions");
  CheckScattered(call, Expand(call.Tensor("values"), index.sizes, call.shapes()), call.Flag("accumulate"));
  return Fake::Of(Written(call));
}

}  // namespace

AdvancedIndex ReadAdvancedIndex(const Call& call) {
  const FakeTensor self = call.Tensor("self");
  const std::vector<Argument>& given = call.Raw("indices").items;
  if (std::ssize(given) > self.rank()) throw ShapeError("there are more indices than dimensions");
  AdvancedIndex index;
  Exprs common;
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    if (dim >= std::ssize(given) || IsNone(given[dim])) {
      index.others.push_back(dim);
      continue;
    }
    index.indexed.push_back(dim);
    index.indices.push_back(IndexTensor(call, given[dim], self));
    common = Broadcast(common, index.indices.back().sizes, call.shapes());
  }
  Require(!index.indexed.empty(), "it has no index");
  for (FakeTensor& each : index.indices) each = Expand(each, common, call.shapes());
  const bool adjacent = index.indexed.back() - index.indexed.front() + 1 == std::ssize(index.indexed);
  index.first = adjacent ? index.indexed.front() : 0;
  for (const int64_t dim : index.others) index.sizes.push_back(self.sizes[dim]);
  index.sizes.insert(index.sizes.begin() + index.first, common.begin(), common.end());
  return index;
}

RuleRows IndexingRules() {
  return {
      {"gather", "self dim index sparse_grad", Gathered},
      {"index_select", "self dim index", Selected},
      {"embedding", "weight indices padding_idx scale_grad_by_freq sparse", Embedded},
      {"index.Tensor _unsafe_index.Tensor", "self indices", Indexed},
      {"flip", "self dims", Flipped},
      {"/matchstick.sample", "self size scale offset divisor", Resampled},
  };
}

RuleRows MutationRules() {
  return {
      {"copy_", "self src non_blocking", CopiedInto},
      {"scatter_.src scatter_add_ /matchstick.scatter_product_ /matchstick.scatter_maximum_ "
       "/matchstick.scatter_minimum_",
       "self dim index src", Scattered},
      {"index_put_", "self indices values accumulate", Put},
  };
}

}  // namespace matchstick::compiler
