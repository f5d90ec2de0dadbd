#include "compiler/passes/decomposition.h"

#include <utility>

#include "compiler/fake/rules.h"

namespace matchstick::compiler {

Ref::Ref(Builder& builder, Argument argument)
    : builder_(&builder), argument_(std::move(argument)), fake_(builder.graph().ValueOf(argument_).tensor) {}

Ref Ref::Apply(Builder& builder, const char* op, std::vector<Argument> arguments) {
  return {builder, builder.Emit({.target = Targets(op)[0], .args = std::move(arguments)})};
}

Ref Ref::Fresh(DType dtype, const Dims& order) const {
  const auto copy = [&](const Ref& x) {
    return x("_to_copy", dtype, std::nullopt, std::nullopt, std::nullopt, false, MemoryFormat::kContiguous);
  };
  if (order == PlainOrder(rank())) return copy(*this);
  Dims back(order.size());
  for (int64_t dim = 0; dim < rank(); ++dim) back[order[dim]] = dim;
  return copy((*this)("permute", order))("permute", back);
}

Ref Ref::InFormatOf(const Ref& model) const {
  const Dims order = model.SuggestedOrder();
  return Order() == order ? (*this)("_to_copy", model.dtype()) : Fresh(model.dtype(), order);
}

Ref Ref::Sample(const std::vector<Sampling>& samplings) const {
  Exprs sampled = sizes(), scales(rank(), 1), offsets(rank(), 0), divisors(rank(), 1);
  for (const Sampling& each : samplings) {
    sampled[each.dim] = each.size;
    scales[each.dim] = each.scale;
    offsets[each.dim] = each.offset;
    divisors[each.dim] = each.divisor;
  }
  return (*this)("/matchstick.sample", sampled, scales, offsets, divisors);
}

Ref Ref::Positions(int64_t dim) const {
  const Expr& size = sizes()[dim];
  // Narrow positions leave a kernel twice the lanes.
  const bool narrow = builder_->graph().shapes().IsBacked(size) && builder_->graph().shapes().AtMost(size, INT32_MAX);
  Exprs shape(rank(), 1);
  shape[dim] = size;
  return Apply(*builder_, "arange",
               {builder_->Size(size), Spell(narrow ? DType::kInt32 : DType::kInt64), Spell({}), Spell(fake_.device)})
      .Reshape(shape);
}

Expr Ref::Count(const Dims& dims) const {
  Expr count = 1;
  for (const int64_t dim : dims) count = count * sizes()[dim];
  return count;
}

Dims Ref::SuggestedOrder() const {
  const bool image = rank() == 4 || rank() == 5;
  return image && Order() == ChannelsLastOrder(rank()) ? Order() : PlainOrder(rank());
}

Argument IndicesAlong(int64_t dim, const Ref& index) {
  Argument indices = Argument::Tuple({static_cast<size_t>(dim), Spell({})});
  indices.items.push_back(index);
  return indices;
}

Ref Parts::Of(const Argument& argument) const {
  Tensor(argument);
  return {builder_, argument};
}

Ref Parts::Float(std::string_view name) const {
  Require(IsFloating(Tensor(name).dtype), "it is not of floats");
  return (*this)[name];
}

bool Parts::Wants(size_t result) const { return Raw("output_mask").items.at(result).text == "True"; }

const std::map<std::string, Decomposition>& Decompositions() {
  static const auto& decompositions = *ByTarget<Decomposition>(
      {ShapeDecompositions(), ScatterDecompositions(), StatisticDecompositions(), NormDecompositions(),
       LossDecompositions(), WindowDecompositions(), ActivationDecompositions(), AlgebraDecompositions(),
       RearrangingDecompositions(), SortDecompositions(), UnfoldingDecompositions(), BorderDecompositions(),
       RangeDecompositions(), AdaptiveDecompositions()});
  return decompositions;
}

const Decomposition* FindDecomposition(const std::string& target) {
  const auto found = Decompositions().find(target);
  return found == Decompositions().end() ? nullptr : &found->second;
}

}  // namespace matchstick::compiler
