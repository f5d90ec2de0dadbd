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

Argument CopiesOfPieces(const Parts& call, const char* view) {
  Argument pieces = call.builder().Emit({.target = Targets(view)[0], .args = call.node().args});
  for (Argument& piece : pieces.items) piece = call.Of(piece).Fresh(call["self"].dtype());
  return pieces;
}

Argument NarrowedCopy(const Parts& call) {
  const Ref self = call["self"];
  Require(self.rank() > 0, "it has no dimensions");
  const int64_t dim = call.Dim("dim", self.rank());
  Shapes& shapes = call.shapes();
  const Expr start = call.Int("start") + (shapes.Less(call.Int("start"), 0) ? self.sizes()[dim] : 0);
  const Expr end = start + call.Int("length");
  Require(shapes.AtMost(0, start) && shapes.AtMost(start, end) && shapes.AtMost(end, self.sizes()[dim]),
          "its range does not fit");
  return self.Slice(dim, start, end).Fresh(self.dtype());
}

Argument BlockDiagonal(const Parts& call) {
  std::vector<Ref> blocks;
  Exprs sizes = {0, 0};
  for (const Argument& item : call.Raw("tensors").items) {
    Ref block = call.Of(item);
    while (block.rank() < 2) block = block("unsqueeze", 0);
    Require(block.rank() == 2 && (blocks.empty() || block.dtype() == blocks[0].dtype()), "its blocks are unusual");
    sizes = {sizes[0] + block.sizes()[0], sizes[1] + block.sizes()[1]};
    blocks.push_back(block);
  }
  Require(!blocks.empty(), "it has no tensors");
  const Ref whole = blocks[0].Full(sizes, 0);
  Exprs start = {0, 0};
  for (const Ref& block : blocks) {
    const Exprs end = {start[0] + block.sizes()[0], start[1] + block.sizes()[1]};
    whole.Slice(0, start[0], end[0]).Slice(1, start[1], end[1])("copy_", block);
    start = end;
  }
  return whole;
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
      {"narrow_copy", "self dim start length", NarrowedCopy},
      {"unbind_copy.int", "self dim=0", [](const Parts& call) { return CopiesOfPieces(call, "unbind.int"); }},
      {"split_with_sizes_copy", "self split_sizes dim=0",
       [](const Parts& call) { return CopiesOfPieces(call, "split_with_sizes"); }},
      {"block_diag", "tensors", BlockDiagonal},
  };
}

}  // namespace matchstick::compiler
