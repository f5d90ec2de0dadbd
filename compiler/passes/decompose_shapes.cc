// Ops that move elements about. Where it leaves whole vectors, pieces are chosen with `where`, which is one kernel and
// fuses into whatever reads the result. Otherwise each is copied into its part of a new tensor.
#include "compiler/fake/rules.h"
#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {
namespace {

// Choosing reads every piece for each element, so there must be few, in runs that fill a vector and stay in the cache.
constexpr size_t kMostChosenPieces = 4;
constexpr int64_t kShortestChosenRun = 8;
constexpr int64_t kLongestChosenRun = 1024;

Argument Reshaped(const Parts& call) {
  const Ref self = call["self"];
  const Exprs sizes = call.Ints("shape");
  return (ViewAs(call.Tensor("self"), sizes, call.shapes()) ? self : self.Fresh(self.dtype()))("view", sizes);
}

Argument Pieces(const Parts& call) {
  const Ref self = call["self"];
  Require(self.rank() > 0, "it has no dimensions");
  const int64_t dim = call.Dim("dim", self.rank());
  Shapes& shapes = call.shapes();
  std::vector<Argument> pieces;
  if (call.op() == "unbind") {
    for (int64_t i = 0; i < shapes.Fix(self.sizes()[dim]); ++i) pieces.push_back(self("select.int", dim, i));
    return Argument::Tuple(pieces);
  }
  Exprs lengths = call.Sizes(call.Has("split_size") ? "split_size" : "split_sizes");
  if (call.Has("split_size")) {
    const Expr length = lengths[0];
    Require(length != 0 && self.sizes()[dim] != 0, "it is empty");
    lengths.assign(shapes.Fix(FloorDiv(self.sizes()[dim] - 1, length)), length);
    lengths.push_back(self.sizes()[dim] - length * std::ssize(lengths));
  }
  Expr start = 0;
  for (const Expr& length : lengths) {
    pieces.push_back(self("slice.Tensor", dim, start, start + length));
    start = start + length;
  }
  call.ExpectEqual(start, self.sizes()[dim], "the sum of the pieces and the size");
  return Argument::Tuple(pieces);
}

Ref Concatenate(const Parts& call, std::vector<Ref> pieces, int64_t given_dim) {
  Require(!pieces.empty(), "it has no tensors");
  DType dtype = pieces[0].dtype();
  Dims order = pieces[0].SuggestedOrder();
  for (const Ref& piece : pieces) {
    dtype = Promote(dtype, piece.dtype());
    if (piece.SuggestedOrder() != order) order.clear();
  }
  std::erase_if(pieces, [](const Ref& piece) { return piece.sizes() == Exprs{0}; });
  Require(!pieces.empty() && pieces[0].rank() > 0, "it is empty");
  const int64_t rank = pieces[0].rank();
  const int64_t dim = WrapDim(given_dim, rank);
  if (order.empty()) order = PlainOrder(rank);
  Exprs sizes = pieces[0].sizes();
  Expr total = 0;
  bool alike = pieces.size() <= kMostChosenPieces;
  for (Ref& piece : pieces) {
    if (piece.rank() != rank) throw ShapeError("the ranks differ");
    for (int64_t other = 0; other < rank; ++other) {
      if (other != dim) call.ExpectEqual(sizes[other], piece.sizes()[other], "the sizes of the pieces");
    }
    total = total + piece.sizes()[dim];
    // The halves of a symbolic size are equal only under a guard, which is worth having.
    const Expr excess = piece.sizes()[dim] - sizes[dim];
    alike =
        alike && call.shapes().Hint(excess) == 0 && call.shapes().IsBacked(excess) && call.shapes().Equal(excess, 0);
    piece = piece.To(dtype);
  }
  const int64_t run = call.shapes().Hint(DenseStrides(sizes, order)[dim] * sizes[dim]);
  sizes[dim] = call.shapes().AsSize(total);
  if (pieces.size() == 1) return pieces[0].Fresh(dtype, order);
  if (alike && run >= kShortestChosenRun && run <= kLongestChosenRun && order == PlainOrder(rank)) {
    Exprs stacked = pieces[0].sizes();
    stacked.insert(stacked.begin() + dim, std::ssize(pieces));
    Ref chosen = pieces.back()("unsqueeze", dim)("expand", stacked);
    const Ref which = chosen.Positions(dim);
    for (int64_t i = std::ssize(pieces) - 2; i >= 0; --i)
      chosen = which("eq.Scalar", i)("where.self", pieces[i]("unsqueeze", dim), chosen);
    return chosen.Fresh(dtype).Reshape(sizes);
  }
  const auto is_filled = [&](const Ref& piece) {
    return call.shapes().IsBacked(piece.fake().numel()) && piece.fake().numel() != 0;
  };
  if (pieces.size() == 2 && dim != order.back() && std::ranges::all_of(pieces, is_filled) &&
      call.shapes().Hint(DenseStrides(sizes, order)[dim]) >= kShortestChosenRun) {
    const Expr first = pieces[0].sizes()[dim];
    const Ref head = pieces[0].Sample({{dim, sizes[dim], 0}});
    return head.Positions(dim)("lt.Scalar", first)("where.self", head, pieces[1].Sample({{dim, sizes[dim], -first}}))
        .Fresh(dtype, order);
  }
  Ref whole = pieces[0]("new_empty_strided", sizes, DenseStrides(sizes, order));
  Expr start = 0;
  for (const Ref& piece : pieces) {
    whole("slice.Tensor", dim, start, start + piece.sizes()[dim])("copy_", piece);
    start = start + piece.sizes()[dim];
  }
  return whole;
}

std::vector<Ref> TensorsOf(const Parts& call) {
  std::vector<Ref> tensors;
  for (const Argument& item : call.Raw("tensors").items) tensors.push_back(call.Of(item));
  Require(!tensors.empty(), "it has no tensors");
  return tensors;
}

// Eager joins them along a dimension that they have, where it can, and so keeps their memory format.
Argument Stacked(const Parts& call) {
  std::vector<Ref> pieces = TensorsOf(call);
  Exprs sizes = pieces[0].sizes();
  const int64_t dim = call.Dim("dim", pieces[0].rank() + 1);
  if (dim == pieces[0].rank() || pieces[0].SuggestedOrder() == PlainOrder(pieces[0].rank())) {
    for (Ref& piece : pieces) piece = piece("unsqueeze", dim);
    const Ref whole = Concatenate(call, pieces, dim);
    return dim + 1 == whole.rank() || IsContiguous(whole.fake(), call.shapes()) ? whole : whole.Fresh(whole.dtype());
  }
  for (const Ref& piece : pieces)
    Require(SameSizes(piece.sizes(), sizes, call.shapes()), "the sizes of the pieces differ");
  sizes.insert(sizes.begin() + dim, std::ssize(pieces));
  return Concatenate(call, pieces, dim)("view", sizes);
}

Argument Rolled(const Parts& call) {
  const Ref self = call["self"];
  const Exprs shifts = call.Ints("shifts");
  const bool flat = !call.Has("dims") || call.Ints("dims").empty();
  const Dims dims = flat ? Dims{0} : call.FixedList("dims");
  Require(self.rank() > 0 && self.fake().numel() != 0 && shifts.size() == dims.size(), "its dimensions are unusual");
  Ref rolled = flat ? self.Reshape({self.fake().numel()}) : self;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t dim = WrapDim(dims[i], rolled.rank());
    const Expr size = rolled.sizes()[dim];
    const Expr start = call.shapes().AsSize(Mod(-shifts[i], size));
    rolled = Concatenate(call, {rolled("slice.Tensor", dim, start, size), rolled("slice.Tensor", dim, 0, start)}, dim);
  }
  // On a GPU eager has a kernel of its own, whose result is contiguous.
  return self.fake().device.kind == Device::Kind::kCpu ? rolled.Reshape(self.sizes())
                                                       : rolled.Fresh(self.dtype()).Reshape(self.sizes());
}

Argument Padded(const Parts& call) {
  Ref self = call["self"];
  const Dims order = self.SuggestedOrder();
  const Exprs pad = call.Ints("pad");
  Require(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * self.rank(), "its padding does not suit its rank");
  Exprs sizes = self.sizes();
  Exprs before(self.rank(), 0);
  bool grows = false;
  for (int64_t i = 0, dim = self.rank() - 1; i < std::ssize(pad); i += 2, --dim) {
    const auto cut = [&](const Expr& amount) { return call.shapes().Less(amount, 0) ? -amount : 0; };
    Require(call.shapes().Less(cut(pad[i]) + cut(pad[i + 1]), sizes[dim]), "nothing of it is left");
    self = self("slice.Tensor", dim, cut(pad[i]), sizes[dim] - cut(pad[i + 1]));
    before[dim] = pad[i] + cut(pad[i]);
    sizes[dim] = call.shapes().AsSize(sizes[dim] + pad[i] + pad[i + 1]);
    grows |= !call.shapes().Equal(sizes[dim], self.sizes()[dim]);
  }
  if (!grows) return self.Fresh(self.dtype(), self.Order());
  if (const int64_t last = order.back(); sizes[last] == self.sizes()[last] && self.fake().numel() != 0) {
    std::vector<Ref::Sampling> samplings;
    for (int64_t dim = 0; dim < self.rank(); ++dim) {
      if (sizes[dim] != self.sizes()[dim]) samplings.push_back({dim, sizes[dim], -before[dim]});
    }
    Ref padded = self.Sample(samplings);
    for (const Ref::Sampling& each : samplings) {
      const Ref position = padded.Positions(each.dim) + each.offset;
      const Ref inside = position("ge.Scalar", 0)("logical_and", position("lt.Scalar", self.sizes()[each.dim]));
      padded = inside("where.self", padded, self.Full({}, call.Raw("value")));
    }
    return padded.Fresh(self.dtype(), order);
  }
  const Ref whole = self.Full(sizes, call.Raw("value")).Fresh(self.dtype(), order);
  Ref inner = whole;
  for (int64_t dim = 0; dim < self.rank(); ++dim)
    inner = inner("slice.Tensor", dim, before[dim], before[dim] + self.sizes()[dim]);
  inner("copy_", self);
  return whole;
}

Ref WithSlice(const Parts& call, const Ref& base, const Ref& source) {
  const int64_t dim = call.Dim("dim", base.rank());
  const auto slice = [&](const Ref& x) {
    return x("slice.Tensor", dim, call.Raw("start"), call.Raw("end"), call.Raw("step"));
  };
  const Ref positions = base.Positions(dim);
  const FakeTensor part = slice(positions).fake();
  const Expr& length = part.sizes[dim];
  Require(SameSizes(slice(base).sizes(), source.sizes(), call.shapes()), "the source has other sizes");
  const std::optional<Expr> count = DivideExactly(base.sizes()[dim], length);
  const std::optional<Expr> index = DivideExactly(part.offset, length * positions.fake().strides[dim]);
  if (call.Fixed("step") == 1 && count && index && base.Order() == PlainOrder(base.rank())) {
    Exprs sizes = source.sizes();
    sizes.insert(sizes.begin() + dim, *count);
    const Ref pieces = base.Reshape(sizes);
    const Ref chosen =
        pieces.Positions(dim)("eq.Scalar", *index)("where.self", source.To(base.dtype())("unsqueeze", dim), pieces);
    return chosen.Fresh(base.dtype()).Reshape(base.sizes());
  }
  Ref whole = base.Fresh(base.dtype(), base.Order());
  slice(whole)("copy_", source);
  return whole;
}

Ref WithSelection(const Parts& call, const Ref& base, const Ref& source) {
  const int64_t dim = call.Dim("dim", base.rank());
  Require(SameSizes(base("select.int", dim, call.Int("index")).sizes(), source.sizes(), call.shapes()),
          "the source has other sizes");
  const Expr index = call.Int("index") + (call.shapes().Less(call.Int("index"), 0) ? base.sizes()[dim] : 0);
  return base.Positions(dim)("eq.Scalar", index)("where.self", source.To(base.dtype())("unsqueeze", dim), base)
      .Fresh(base.dtype(), base.Order());
}

// Eager copies such an op's `self` with its whole storage, which only as_strided could tell from a dense copy.
Ref Overwritten(const Parts& call) {
  Require(!call.graph().context().reads_storage && IsDense(call.Tensor("self"), call.shapes()), "its storage matters");
  return call["self"];
}

Ref ZerosLikeInput(const Parts& call) { return call["grad_output"].Full(call.Sizes("input_sizes"), 0); }

Argument Filled(const Parts& call) {
  const Ref self = call["self"];
  if (!call.IsTensor("value")) return self("full_like", call.Has("value") ? call.Raw("value") : Argument::Int(0));
  Require(call["value"].rank() == 0 && call.Tensor("value").device == self.fake().device,
          "its value is not a lone number");
  return call["value"]("expand", self.sizes()).Fresh(self.dtype(), self.Order());
}

Argument FunctionalCopy(const Parts& call) {
  const Ref self = Overwritten(call);
  Require(call.Tensor("src").device == self.fake().device, "it moves between devices");
  return call["src"]("expand", self.sizes()).Fresh(self.dtype(), self.Order());
}

Argument Repeated(const Parts& call) {
  const Ref self = call["self"];
  const Exprs repeats = call.Sizes("repeats");
  if (std::ssize(repeats) < self.rank()) throw ShapeError("there are fewer repeats than dimensions");
  Exprs own = self.sizes();
  own.insert(own.begin(), repeats.size() - own.size(), 1);
  Exprs spaced, tiled, sizes;
  for (size_t dim = 0; dim < own.size(); ++dim) {
    spaced.insert(spaced.end(), {1, own[dim]});
    tiled.insert(tiled.end(), {repeats[dim], own[dim]});
    sizes.push_back(repeats[dim] * own[dim]);
  }
  return self.Reshape(spaced)("expand", tiled).Fresh(self.dtype()).Reshape(sizes);
}

Argument Triangle(const Parts& call) {
  const Ref self = call["self"];
  if (self.rank() < 2) throw ShapeError("it is not a matrix");
  const Ref above = self.Positions(self.rank() - 1) - self.Positions(self.rank() - 2);
  return above(call.op() == "tril" ? "le.Scalar" : "ge.Scalar", call.Fixed("diagonal"))("where.self", self,
                                                                                        self.Full({}, 0))
      .Fresh(self.dtype());
}

}  // namespace

DecompositionRows ShapeDecompositions() {
  return {
      {"reshape", "self shape", Reshaped},
      {"split.Tensor unsafe_split.Tensor", "self split_size dim=0", Pieces},
      {"split_with_sizes unsafe_split_with_sizes", "self split_sizes dim=0", Pieces},
      {"unbind.int", "self dim=0", Pieces},
      {"cat", "tensors dim=0", [](const Parts& call) { return Concatenate(call, TensorsOf(call), call.Fixed("dim")); }},
      {"stack", "tensors dim=0", Stacked},
      {"roll", "self shifts dims", Rolled},
      {"constant_pad_nd", "self pad value=0", Padded},
      {"slice_scatter", "self src dim=0 start end step=1",
       [](const Parts& call) { return WithSlice(call, Overwritten(call), call["src"]); }},
      {"select_scatter", "self src dim index",
       [](const Parts& call) { return WithSelection(call, Overwritten(call), call["src"]); }},
      {"slice_backward", "grad_output input_sizes dim start end step",
       [](const Parts& call) { return WithSlice(call, ZerosLikeInput(call), call["grad_output"]); }},
      {"select_backward", "grad_output input_sizes dim index",
       [](const Parts& call) { return WithSelection(call, ZerosLikeInput(call), call["grad_output"]); }},
      {"fill.Scalar fill.Tensor", "self value", Filled},
      {"zero", "self", Filled},
      {"copy", "self src non_blocking", FunctionalCopy},
      {"repeat", "self repeats", Repeated},
      {"tril triu", "self diagonal=0", Triangle},
      {"/torch.ops.prims.convert_element_type.default", "a dtype",
       [](const Parts& call) { return call["a"]("_to_copy", call.Raw("dtype")); }},
  };
}

}  // namespace matchstick::compiler
