// Decompositions: an op in terms of simpler ones. Each gives eager's dtypes and strides, so it is the op's shape rule
// too.
#ifndef MATCHSTICK_COMPILER_PASSES_DECOMPOSITION_H_
#define MATCHSTICK_COMPILER_PASSES_DECOMPOSITION_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/fake/call.h"
#include "compiler/passes/builder.h"

namespace matchstick::compiler {

// A tensor in the graph that is being built. `x("exp")` adds exp(x).
class Ref {
 public:
  // Position i of a dimension of `size` holds the element (i * scale + offset) // divisor, or else the nearest one.
  struct Sampling {
    int64_t dim;
    Expr size;
    Expr offset;
    int64_t scale = 1;
    int64_t divisor = 1;
  };

  Ref(Builder& builder, Argument argument);

  template <typename... Rest>
  Ref operator()(const char* op, const Rest&... rest) const {
    return Apply(*builder_, op, {argument_, Spelled(*builder_, rest)...});
  }
  static Ref Apply(Builder& builder, const char* op, std::vector<Argument> arguments);

  static Argument Spelled(Builder& builder, const Expr& number) { return builder.Size(number); }
  static Argument Spelled(Builder& builder, const Exprs& numbers) { return builder.Sizes(numbers); }
  static Argument Spelled(Builder& builder, const Dims& numbers) {
    return builder.Sizes({numbers.begin(), numbers.end()});
  }
  static Argument Spelled(Builder& /*builder*/, const Ref& tensor) { return tensor.argument_; }
  static Argument Spelled(Builder& /*builder*/, const Argument& argument) { return argument; }
  static Argument Spelled(Builder& /*builder*/, std::nullopt_t /*none*/) { return Spell({}); }
  template <typename T>
  requires std::is_scalar_v<T> || std::is_same_v<T, Device>
  static Argument Spelled(Builder& /*builder*/, T constant) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      return Argument::Int(constant);
    } else {
      return Spell(constant);
    }
  }

  // Itself, if it has that dtype.
  Ref To(DType dtype) const { return dtype == fake_.dtype ? *this : (*this)("_to_copy", dtype); }
  Ref Wide() const { return To(IsFloating(fake_.dtype) ? Widened(fake_.dtype) : fake_.dtype); }
  // A new dense tensor, as an op's result must be.
  Ref Fresh(DType dtype, const Dims& order) const;
  Ref Fresh(DType dtype) const { return Fresh(dtype, PlainOrder(rank())); }
  Ref Reshape(const Exprs& sizes) const { return (*this)("reshape", sizes); }
  // These keep the reduced dimensions, and reduce nothing if there are none.
  Ref Sum(const Dims& dims) const { return dims.empty() ? *this : (*this)("sum.dim_IntList", dims, true); }
  Ref Mean(const Dims& dims) const { return dims.empty() ? *this : (*this)("mean.dim", dims, true); }
  // A new tensor with the dtype and memory format of `model`, even if the layout pass changes that format.
  Ref InFormatOf(const Ref& model) const;
  // The position along `dim`, in a tensor that broadcasts against this one.
  Ref Positions(int64_t dim) const;
  Ref Sample(const std::vector<Sampling>& samplings) const;
  Ref Slice(int64_t dim, const Expr& start, const Expr& end, int64_t step = 1) const {
    return (*this)("slice.Tensor", dim, start, end, step);
  }
  Ref Flat() const { return Reshape({fake_.numel()}); }
  // A constant of its dtype and device.
  template <typename Value>
  Ref Full(const Exprs& sizes, const Value& value) const {
    return Apply(
        *builder_, "full",
        {Spelled(*builder_, sizes), Spelled(*builder_, value), Spell(dtype()), Spell({}), Spell(fake_.device)});
  }

  operator const Argument&() const { return argument_; }  // NOLINT(google-explicit-constructor)
  const FakeTensor& fake() const { return fake_; }
  const Exprs& sizes() const { return fake_.sizes; }
  int64_t rank() const { return fake_.rank(); }
  DType dtype() const { return fake_.dtype; }
  Expr Count(const Dims& dims) const;
  Dims Order() const { return OrderOf(fake_, builder_->graph().shapes()); }
  // Channels last if it lies so, and else the plain order: at::Tensor::suggest_memory_format.
  Dims SuggestedOrder() const;

 private:
  Builder* builder_;
  Argument argument_;
  FakeTensor fake_;
};

Ref operator+(const Ref& left, const auto& right) { return left("add.Tensor", right); }
Ref operator-(const Ref& left, const auto& right) { return left("sub.Tensor", right); }
Ref operator*(const Ref& left, const auto& right) { return left("mul.Tensor", right); }
Ref operator/(const Ref& left, const auto& right) { return left("div.Tensor", right); }

// Indices for index and index_put that pick along one dimension.
Argument IndicesAlong(int64_t dim, const Ref& index);

// The call that is being decomposed.
class Parts : public Call {
 public:
  Parts(const Node& node, const Signature& signature, Builder& builder)
      : Call(node, signature, builder.graph()), builder_(builder) {}

  Ref operator[](std::string_view name) const { return Of(Raw(name)); }
  Ref Of(const Argument& argument) const;
  // For an op whose first argument is no tensor.
  Ref Apply(const char* op, std::vector<Argument> arguments) const {
    return Ref::Apply(builder_, op, std::move(arguments));
  }
  // A floating tensor.
  Ref Float(std::string_view name) const;
  // Whether the op's output_mask asks for this result.
  bool Wants(size_t result) const;
  Builder& builder() const { return builder_; }

 private:
  Builder& builder_;
};

struct Decomposition {
  const char* ops;  // As in Rule.
  Signature signature;
  std::function<Argument(const Parts&)> apply;
};
using DecompositionRows = std::vector<Decomposition>;

DecompositionRows ShapeDecompositions();
DecompositionRows ScatterDecompositions();
DecompositionRows StatisticDecompositions();
DecompositionRows NormDecompositions();
DecompositionRows LossDecompositions();
DecompositionRows WindowDecompositions();
DecompositionRows ActivationDecompositions();
DecompositionRows AlgebraDecompositions();
DecompositionRows RearrangingDecompositions();
DecompositionRows SortDecompositions();
DecompositionRows UnfoldingDecompositions();
DecompositionRows BorderDecompositions();
DecompositionRows RangeDecompositions();
DecompositionRows AdaptiveDecompositions();

// By target.
const std::map<std::string, Decomposition>& Decompositions();
const Decomposition* FindDecomposition(const std::string& target);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_PASSES_DECOMPOSITION_H_
