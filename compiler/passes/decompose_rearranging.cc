// Ops that are a copy of some view, or a copy into one.
#include "compiler/fake/rules.h"
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

// The op has the arguments of `view`.
Decomposition CopyOfView(const char* op, const char* view) {
  return {op, FindRule(Targets(view)[0])->signature, [view](const Parts& call) {
            std::vector<Argument> arguments;
            for (const Keyword& parameter : call.signature().parameters) arguments.push_back(call.Raw(parameter.name));
            return call.Apply(view, arguments).Fresh(call["self"].dtype());
          }};
}

Ref WithDiagonal(const Parts& call, const Ref& whole, const Ref& source) {
  const Ref diagonal = whole("diagonal", call.Raw("offset"), call.Raw("dim1"), call.Raw("dim2"));
  Require(SameSizes(diagonal.sizes(), source.sizes(), call.shapes()), "the source has other sizes");
  diagonal("copy_", source);
  return whole;
}

Argument OnDiagonal(const Parts& call) {
  const Ref self = call["self"];
  Require(self.rank() > 0, "it has no dimensions");
  const auto [first, second] = std::minmax({call.Dim("dim1", self.rank() + 1), call.Dim("dim2", self.rank() + 1)});
  Require(first != second, "the two dimensions are the same");
  Exprs sizes(self.sizes().begin(), self.sizes().end() - 1);
  for (const int64_t dim : {first, second})
    sizes.insert(sizes.begin() + dim, self.sizes().back() + std::abs(call.Fixed("offset")));
  return WithDiagonal(call, self.Full(sizes, 0), self);
}

Argument DiagonalGradient(const Parts& call) {
  return WithDiagonal(call, call["grad_output"].Full(call.Sizes("input_sizes"), 0), call["grad_output"]);
}

Argument DiagonalScattered(const Parts& call) {
  const Ref self = call["self"];
  Require(!call.graph().context().reads_storage && IsDense(self.fake(), call.shapes()), "its storage matters");
  return WithDiagonal(call, self.Fresh(self.dtype(), self.Order()), call["src"]);
}

// The last three dimensions are cut into five, put in this order, and joined again.
Ref Shuffled(const Parts& call, const Exprs& cut, const Dims& order, const Exprs& joined) {
  const Ref self = call["self"];
  const int64_t outer = self.rank() - 3;
  const auto with_outer = [&](Exprs sizes) {
    sizes.insert(sizes.begin(), self.sizes().begin(), self.sizes().begin() + outer);
    return sizes;
  };
  Dims permutation = PlainOrder(outer);
  for (const int64_t dim : order) permutation.push_back(outer + dim);
  const Ref moved = self.Reshape(with_outer(cut))("permute", permutation).Reshape(with_outer(joined));
  return moved.Fresh(self.dtype(),
                     self.fake().device.kind == Device::Kind::kCpu ? self.SuggestedOrder() : PlainOrder(self.rank()));
}

template <bool kGrows>
Argument PixelShuffle(const Parts& call) {
  const Exprs sizes = call["self"].sizes();
  const int64_t factor = call.Fixed("factor");
  Require(sizes.size() >= 3 && factor > 0 && Product(sizes) != 0, "its sizes are unusual");
  const Expr &channels = sizes.end()[-3], &height = sizes.end()[-2], &width = sizes.back();
  if (kGrows) {
    const Expr fewer = FloorDiv(channels, factor * factor);
    return Shuffled(call, {fewer, factor, factor, height, width}, {0, 3, 1, 4, 2},
                    {fewer, height * factor, width * factor});
  }
  const Expr rows = FloorDiv(height, factor), columns = FloorDiv(width, factor);
  return Shuffled(call, {channels, rows, factor, columns, factor}, {0, 2, 4, 1, 3},
                  {channels * factor * factor, rows, columns});
}

Argument ChannelShuffle(const Parts& call) {
  const Ref self = call["self"];
  const int64_t groups = call.Fixed("groups");
  Require(self.rank() > 2 && groups > 0 && self.fake().numel() != 0, "its sizes are unusual");
  Exprs cut = self.sizes();
  cut[1] = FloorDiv(cut[1], groups);
  cut.insert(cut.begin() + 1, groups);
  return self.Reshape(cut)("transpose.int", 1, 2).Reshape(self.sizes()).Fresh(self.dtype(), self.SuggestedOrder());
}

Argument Rotated(const Parts& call) {
  const Ref self = call["self"];
  const Dims dims = call.Has("dims") ? call.FixedList("dims") : Dims{0, 1};
  Require(self.rank() >= 2 && dims.size() == 2 && WrapDim(dims[0], self.rank()) != WrapDim(dims[1], self.rank()),
          "its dimensions are unusual");
  const int64_t turns = (call.Fixed("k") % 4 + 4) % 4;
  if (turns % 2 == 0) return turns == 0 ? self.Fresh(self.dtype()) : self("flip", dims);
  return self("flip", Dims{dims[turns == 1 ? 1 : 0]})("transpose.int", dims[0], dims[1]);
}

Argument UnitMatrix(const Parts& call) {
  const Argument sizes = Argument::Tuple({call.Raw("n"), call.Raw(call.Has("m") ? "m" : "n")});
  const Ref zeros =
      call.Apply("zeros", {sizes, call.Raw("dtype"), call.Raw("layout"), call.Raw("device"), call.Raw("pin_memory")});
  return zeros.Positions(0)("eq.Tensor", zeros.Positions(1)).Fresh(zeros.dtype());
}

// The last `kRank` dimensions, each made longer by repeating its ends.
template <int kRank>
Argument Replicated(const Parts& call) {
  const Ref self = call["self"];
  const Exprs padding = call.Ints("padding");
  Require(std::ssize(padding) == 2 * kRank && (self.rank() == kRank + 1 || self.rank() == kRank + 2) &&
              self.dtype() != DType::kBool && IsContiguous(self.fake(), call.shapes()),
          "its operands are unusual");
  std::vector<Ref::Sampling> samplings;
  for (int64_t i = 0, dim = self.rank() - 1; i < 2 * kRank; i += 2, --dim) {
    Require(call.shapes().AtMost(0, padding[i]) && call.shapes().AtMost(0, padding[i + 1]), "it crops");
    samplings.push_back({dim, self.sizes()[dim] + padding[i] + padding[i + 1], -padding[i]});
  }
  return self.Sample(samplings).Fresh(self.dtype());
}

}  // namespace

DecompositionRows RearrangingDecompositions() {
  return {
      CopyOfView("alias_copy", "alias"),
      CopyOfView("diagonal_copy", "diagonal"),
      CopyOfView("expand_copy", "expand"),
      CopyOfView("permute_copy", "permute"),
      CopyOfView("squeeze_copy", "squeeze"),
      CopyOfView("squeeze_copy.dim squeeze_copy.dims", "squeeze.dims"),
      CopyOfView("t_copy", "t"),
      CopyOfView("transpose_copy.int", "transpose.int"),
      CopyOfView("unfold_copy", "unfold"),
      CopyOfView("unsqueeze_copy", "unsqueeze"),
      {"view_copy", "self size",
       [](const Parts& call) { return call["self"].Reshape(call.Ints("size")).Fresh(call["self"].dtype()); }},
      {"diag_embed", "self offset=0 dim1=-2 dim2=-1", OnDiagonal},
      {"diagonal_backward", "grad_output input_sizes offset dim1 dim2", DiagonalGradient},
      {"diagonal_scatter", "self src offset=0 dim1=0 dim2=1", DiagonalScattered},
      {"pixel_shuffle", "self factor", PixelShuffle<true>},
      {"pixel_unshuffle", "self factor", PixelShuffle<false>},
      {"channel_shuffle", "self groups", ChannelShuffle},
      {"rot90", "self k=1 dims", Rotated},
      {"eye", "n dtype layout device pin_memory", UnitMatrix},
      {"eye.m", "n m dtype layout device pin_memory", UnitMatrix},
      {"replication_pad1d", "self padding", Replicated<1>},
      {"replication_pad2d", "self padding", Replicated<2>},
      {"replication_pad3d", "self padding", Replicated<3>},
  };
}

}  // namespace matchstick::compiler
