// Fake tensors: all that is known of a value without its data. Views share a FakeStorage, as real ones share a storage.
#ifndef MATCHSTICK_COMPILER_FAKE_TENSOR_H_
#define MATCHSTICK_COMPILER_FAKE_TENSOR_H_

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/fake/dtype.h"
#include "compiler/symbolic/shapes.h"
#include "ir/strides.h"

namespace matchstick::compiler {

struct FakeStorage {
  int id = 0;
  int group = 0;         // Storages that may overlap have one group.
  bool foreign = false;  // An input's, or made by LibTorch. Offsets then count from that tensor's first element.
  // In elements, where known: that first element's storage offset, and the size of the whole storage.
  std::optional<Expr> origin;
  std::optional<Expr> size;
};

struct FakeTensor {
  int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
  Expr numel() const { return Product(sizes); }

  DType dtype = DType::kFloat32;
  Device device;
  Exprs sizes;
  Exprs strides;
  Expr offset;
  std::shared_ptr<const FakeStorage> storage;
  // Only LibTorch may touch it: its strides are unknown, or it has a lazy bit, or a dtype that is not lowered.
  bool opaque = false;
};

// What a node yields.
struct Fake {
  enum class Kind { kNone, kTensor, kInt, kList, kObject };

  static Fake Of(FakeTensor tensor) { return {.kind = Kind::kTensor, .tensor = std::move(tensor)}; }
  static Fake Of(Expr number) { return {.kind = Kind::kInt, .number = std::move(number)}; }
  static Fake Of(std::vector<Fake> items) { return {.kind = Kind::kList, .items = std::move(items)}; }

  Kind kind = Kind::kNone;
  FakeTensor tensor;  // An object has only a storage here, which stands for its identity.
  Expr number;
  std::vector<Fake> items;
};

// Such as "float32[s0, 64]", with the strides and offset where they are not the plain ones.
std::string ToString(const Fake& value);
// With the equalities that have been guarded on applied to its sizes and strides.
Fake Simplified(Fake value, const Shapes& shapes);
// The groups of its storages.
std::set<int> GroupsOf(const Fake& value);

Dims ChannelsLastOrder(int64_t rank);
// The order that TensorIterator gives a result of these sizes. Only speed and layout depend on it, so it is not
// guarded.
Dims OrderOf(const Exprs& sizes, const std::vector<FakeTensor>& operands, const Shapes& shapes);
Dims OrderOf(const FakeTensor& tensor, const Shapes& shapes);
// These say no where they cannot prove it. The stride of a dimension of size 1 never counts.
bool HasStrides(const FakeTensor& tensor, const Exprs& strides, const Shapes& shapes);
bool IsContiguous(const FakeTensor& tensor, const Shapes& shapes);
bool IsDense(const FakeTensor& tensor, const Shapes& shapes);
bool SameSizes(const Exprs& left, const Exprs& right, const Shapes& shapes);
// One past the last element that it reaches, from its offset.
Expr Extent(const FakeTensor& tensor);

// These throw ShapeError.
Exprs Broadcast(const Exprs& left, const Exprs& right, Shapes& shapes);
FakeTensor Expand(FakeTensor tensor, const Exprs& sizes, Shapes& shapes);
int64_t WrapDim(int64_t dim, int64_t rank);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_FAKE_TENSOR_H_
