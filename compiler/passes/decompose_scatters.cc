// Functional scatters: a copy, and then a scatter into it.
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
  Argument indices = Argument::Tuple({static_cast<size_t>(call.Dim("dim", self.rank())), Spell({})});
  indices.items.push_back(call["index"]);
  return self("clone")("index_put_", indices, self.Full({}, 0)("fill.Tensor", call.Raw("value")), false);
}

Argument Taken(const Parts& call) {
  const Ref self = call["self"];
  Require(call["index"].dtype() == DType::kInt64, "its index is not int64");
  return self.Reshape({self.fake().numel()})("index.Tensor", Argument::Tuple({call["index"]})).Fresh(self.dtype());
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
      {"take", "self index", Taken},
      {"embedding_dense_backward", "grad_output indices num_weights padding_idx scale_grad_by_freq", EmbeddingGradient},
  };
}

}  // namespace matchstick::compiler
