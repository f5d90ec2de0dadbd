// Functional scatters: a copy, and then a scatter into it.
#include <cmath>

#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

Argument ScatteredCopy(const Parts& call) {
  const Ref self = call["self"];
  const Ref source = call.Has("src") ? call["src"] : self.Full(call["index"].sizes(), call.Raw("value"));
  return self.Fresh(self.dtype())(call.op() == "scatter" ? "scatter_.src" : "scatter_add_", call.Raw("dim"),
                                  call["index"], source);
}

Argument PutInCopy(const Parts& call) {
  const Ref self = call["self"];
  const std::vector<Argument>& indices = call.Raw("indices").items;
  const bool masked = indices.size() == 1 && !IsNone(indices[0]) && call.Tensor(indices[0]).dtype == DType::kBool;
  if (!masked) return self("clone")("index_put_", call.Raw("indices"), call["values"], call.Flag("accumulate"));

  // x[mask] = number, which needs no list of positions.
  Ref mask = call.Of(indices[0]);
  const Ref value = call["values"];
  Require(value.rank() == 0 && value.dtype() == self.dtype() && mask.rank() <= self.rank() && !call.Flag("accumulate"),
          "it has a mask");
  for (int64_t dim = 0; dim < mask.rank(); ++dim)
    call.ExpectEqual(mask.sizes()[dim], self.sizes()[dim], "the sizes of mask and tensor");
  while (mask.rank() < self.rank()) mask = mask("unsqueeze", -1);
  return mask("where.self", value, self).Fresh(self.dtype(), self.Order());
}

Argument EmbeddingGradient(const Parts& call) {
  Require(!call.Flag("scale_grad_by_freq"), "it scales by frequency");
  const Ref gradient = call.Float("grad_output");
  const Expr count = call.Tensor("indices").numel();
  const Expr width = gradient.sizes().back();
  const Ref rows = call["indices"].Reshape({count, 1});
  Ref values = gradient.Wide().Reshape({count, width});
  if (call.Fixed("padding_idx") >= 0)
    values = rows("eq.Scalar", call.Int("padding_idx"))("where.self", values.Full({}, 0), values);
  return values.Full({call.Int("num_weights"), width}, 0)("scatter_add_", 0, rows("expand", values.sizes()), values)
      .To(gradient.dtype());
}

// The index of index_add or index_copy, spread over the source.
Ref IndexOverSource(const Parts& call) {
  const Ref self = call["self"];
  const Ref source = call["source"];
  Require(self.rank() > 0 && source.rank() == self.rank() && call["index"].rank() == 1, "its ranks are unusual");
  const int64_t along = call.Dim("dim", self.rank());
  Exprs lone(self.rank(), 1);
  lone[along] = call["index"].sizes()[0];
  for (int64_t dim = 0; dim < self.rank(); ++dim)
    call.ExpectEqual(source.sizes()[dim], dim == along ? lone[dim] : self.sizes()[dim], "the sizes of the source");
  return call["index"].Reshape(lone)("expand", source.sizes());
}

Argument AddedAtIndex(const Parts& call) {
  const Ref self = call["self"];
  const Ref source = call.Raw("alpha") == Argument::Int(1) ? call["source"] : call["source"] * call.Raw("alpha");
  return self.Fresh(self.dtype())("scatter_add_", call.Raw("dim"), IndexOverSource(call), source);
}

Argument CopiedAtIndex(const Parts& call) {
  const Ref self = call["self"];
  Require(call["index"].dtype() == DType::kInt64, "its index is not int64");
  return self.Fresh(self.dtype())("scatter_.src", call.Raw("dim"), IndexOverSource(call), call["source"]);
}

Argument FilledAtIndex(const Parts& call) {
  const Ref self = call["self"];
  Require(self.rank() > 0 && call["index"].rank() <= 1 && call["index"].dtype() == DType::kInt64,
          "its index is unusual");
  const bool fits = call.IsTensor("value") ? call["value"].dtype() == self.dtype()
                                           : !IsInteger(self.dtype()) || Holds(self.dtype(), call.Fixed("value"));
  Require(fits, "its value may not fit its dtype");
  const Argument indices = IndicesAlong(call.Dim("dim", self.rank()), call["index"]);
  return self("clone")("index_put_", indices, self.Full({}, 0)("fill.Tensor", call.Raw("value")), false);
}

Argument Taken(const Parts& call) {
  const Ref self = call["self"];
  Require(call["index"].dtype() == DType::kInt64, "its index is not int64");
  return self.Flat()("index.Tensor", Argument::Tuple({call["index"]})).Fresh(self.dtype());
}

Argument PutAtFlatIndex(const Parts& call) {
  const Ref self = call["self"];
  const Ref index = call["index"].Flat();
  Require(index.dtype() == DType::kInt64 && IsContiguous(self.fake(), call.shapes()),
          "its index or strides are unusual");
  call.ExpectEqual(index.sizes()[0], call["source"].fake().numel(), "the numbers of indices and of values");
  const Ref whole = self.Fresh(self.dtype());
  whole.Flat()("index_put_", IndicesAlong(0, index), call["source"].Flat(), call.Flag("accumulate"));
  return whole;
}

// Without `include_self`, an element that is reached starts again from the identity.
Ref ReducedInto(const Parts& call, const Ref& index, const Ref& source) {
  struct Reducing {
    const char* scatter;
    double identity;
  };
  static const auto& reducings = *new std::map<std::string, Reducing>{
      {"sum", {"scatter_add_", 0}},
      {"mean", {"scatter_add_", 0}},
      {"prod", {"/matchstick.scatter_product_", 1}},
      {"amax", {"/matchstick.scatter_maximum_", -HUGE_VAL}},
      {"amin", {"/matchstick.scatter_minimum_", HUGE_VAL}},
  };
  const std::string& name = call.Raw("reduce").text;
  const Ref self = call["self"];
  Require(reducings.contains(name) && source.dtype() == self.dtype(), "its reduction or its dtypes are unusual");
  const auto [scatter, identity] = reducings.at(name);
  Require(IsFloating(self.dtype()) || (name != "mean" && (call.Flag("include_self") || std::isfinite(identity))),
          "it is not of floats");
  Ref whole = self.Fresh(self.dtype());
  const auto uniform = [&](double value) { return whole.Full(index.sizes(), value); };
  if (!call.Flag("include_self")) whole("scatter_.src", call.Raw("dim"), index, uniform(identity));
  whole(scatter, call.Raw("dim"), index, source);
  if (name != "mean") return whole;
  const Ref counts = whole.Full(self.sizes(), call.Real("include_self"));
  return whole / counts("scatter_add_", call.Raw("dim"), index, uniform(1))("clamp_min", 1);
}

// For each element of the mask, how many are set before it. Where it is not set, `otherwise`.
Ref PlacesOfSet(const Ref& mask, const Expr& otherwise) {
  Require(mask.dtype() == DType::kBool, "its mask is not bool");
  const Ref counts = mask.Flat()("cumsum", 0);
  return mask.Flat()("where.self", counts - 1, counts.Full({}, otherwise));
}

Argument ScatteredByMask(const Parts& call) {
  const Ref self = call["self"];
  const Ref mask = call["mask"]("expand", self.sizes());
  Require(call["source"].dtype() == self.dtype(), "its dtypes differ");
  const Ref values = call["source"].Flat()("gather", 0, PlacesOfSet(mask, 0)).Reshape(self.sizes());
  return mask("where.self", values, self).Fresh(self.dtype());
}

// What the mask leaves out goes to one element past the end.
Argument ScatteredByMaskGradient(const Parts& call) {
  const Ref gradient = call["grad_output"];
  const Exprs sizes = call.Sizes("sizes");
  const Expr count = Product(sizes);
  const Ref places = PlacesOfSet(call["mask"]("expand", gradient.sizes()), count);
  const Ref whole = gradient.Full({count + 1}, 0)("scatter_.src", 0, places, gradient.Flat());
  return whole.Slice(0, 0, count).Reshape(sizes).Fresh(gradient.dtype());
}

// Indices may be out of range where the mask is not set.
Argument ClampedIndices(const Parts& call) {
  Argument indices = call.Raw("indices");
  Require(std::ssize(indices.items) <= call["self"].rank(), "there are more indices than dimensions");
  for (size_t dim = 0; dim < indices.items.size(); ++dim) {
    const Expr size = call["self"].sizes()[dim];
    if (!IsNone(indices.items[dim])) indices.items[dim] = call.Of(indices.items[dim])("clamp", -size, size - 1);
  }
  return indices;
}

Argument IndexedUnderMask(const Parts& call) {
  return call["self"]("index.Tensor", ClampedIndices(call))("masked_fill.Scalar", call["mask"]("logical_not"),
                                                            call.Raw("fill"));
}

Argument AddedUnderMask(const Parts& call) {
  const Ref values = call["values"]("masked_fill.Scalar", call["mask"]("logical_not"), 0);
  return call["self"]("clone")("index_put_", ClampedIndices(call), values, true);
}

}  // namespace

DecompositionRows ScatterDecompositions() {
  return {
      {"scatter.src scatter_add", "self dim index src", ScatteredCopy},
      {"scatter.value", "self dim index value", ScatteredCopy},
      {"index_put _unsafe_index_put", "self indices values accumulate", PutInCopy},
      {"index_add", "self dim index source alpha=1", AddedAtIndex},
      {"index_copy", "self dim index source", CopiedAtIndex},
      {"index_fill.int_Scalar index_fill.int_Tensor", "self dim index value", FilledAtIndex},
      {"scatter_reduce.two", "self dim index src reduce include_self=True",
       [](const Parts& call) { return ReducedInto(call, call["index"], call["src"]); }},
      {"index_reduce", "self dim index source reduce include_self=True",
       [](const Parts& call) {
         Require(call.Raw("reduce").text != "sum", "it has no such reduction");
         return ReducedInto(call, IndexOverSource(call), call["source"]);
       }},
      {"masked_scatter", "self mask source", ScatteredByMask},
      {"masked_scatter_backward", "grad_output mask sizes", ScatteredByMaskGradient},
      {"_unsafe_masked_index", "self mask indices fill", IndexedUnderMask},
      {"_unsafe_masked_index_put_accumulate", "self mask indices values", AddedUnderMask},
      {"put", "self index source accumulate", PutAtFlatIndex},
      {"take", "self index", Taken},
      {"embedding_dense_backward", "grad_output indices num_weights padding_idx scale_grad_by_freq", EmbeddingGradient},
  };
}

}  // namespace matchstick::compiler
