// Our fake tensors and symbolic sizes in LibTorch's clothes, so that ordinary C++ can be run on them. Asking one for a
// plain size is allowed, and guards on that size.
#ifndef MATCHSTICK_COMPILER_RUNTIME_FAKE_TENSOR_H_
#define MATCHSTICK_COMPILER_RUNTIME_FAKE_TENSOR_H_

#include <ATen/core/Tensor.h>
#include <c10/core/SymInt.h>

#include <memory>

#include "compiler/fake/tensor.h"
#include "ir/ir.h"

namespace matchstick::compiler {

// Holds null once the tracing is over, since a fake tensor may outlive it.
using ShapesHandle = std::shared_ptr<Shapes*>;

c10::SymInt ToSymInt(const Expr& expr, const ShapesHandle& shapes);
Expr FromSymInt(const c10::SymInt& number);
// A symbolic float is a constant, and a symbolic bool is guarded on.
c10::Scalar Concrete(const c10::Scalar& number);

// It has no storage at all.
class FakeImpl : public c10::TensorImpl {
 public:
  FakeImpl(Argument node, const FakeTensor& fake, ShapesHandle shapes);
  // Null for a real tensor.
  static FakeImpl* Of(const at::Tensor& tensor) { return dynamic_cast<FakeImpl*>(tensor.unsafeGetTensorImpl()); }

  // For ops that change a tensor's sizes or strides in place.
  void Become(Argument node, const FakeTensor& fake);
  const Argument& node() const { return node_; }
  const FakeTensor& fake() const { return fake_; }
  const ShapesHandle& shapes() const { return shapes_; }

 private:
  at::IntArrayRef Fixed(const std::vector<c10::SymInt>& numbers, std::vector<int64_t>& fixed) const;
  bool Has(const Dims& order) const;

  at::IntArrayRef sizes_custom() const override { return Fixed(sizes_, fixed_sizes_); }
  at::IntArrayRef strides_custom() const override;
  int64_t size_custom(int64_t dim) const override { return sym_size_custom(dim).guard_int(__FILE__, __LINE__); }
  int64_t numel_custom() const override { return sym_numel_custom().guard_int(__FILE__, __LINE__); }
  int64_t storage_offset_custom() const override { return sym_storage_offset_custom().guard_int(__FILE__, __LINE__); }
  int64_t dim_custom() const override { return fake_.rank(); }
  c10::SymIntArrayRef sym_sizes_custom() const override { return sizes_; }
  c10::SymIntArrayRef sym_strides_custom() const override { return strides_; }
  c10::SymInt sym_numel_custom() const override { return ToSymInt(fake_.numel(), shapes_); }
  c10::SymInt sym_storage_offset_custom() const override;
  c10::SymBool sym_is_contiguous_custom(at::MemoryFormat format) const override;
  bool is_strides_like_custom(at::MemoryFormat format) const override;
  c10::SymBool sym_is_non_overlapping_and_dense_custom() const override;
  const char* tensorimpl_type_name() const override { return "a tensor that Matchstick is tracing, which has no data"; }

  Argument node_;
  FakeTensor fake_;
  ShapesHandle shapes_;
  std::vector<c10::SymInt> sizes_;
  std::vector<c10::SymInt> strides_;
  mutable std::vector<int64_t> fixed_sizes_;
  mutable std::vector<int64_t> fixed_strides_;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_FAKE_TENSOR_H_
