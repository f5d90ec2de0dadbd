// Ops that LibTorch runs, but whose C++ meta kernels do not take symbolic sizes or do not give eager's strides.
#include "compiler/fake/rules.h"

namespace matchstick::compiler {
namespace {

Fake MatrixProduct(const Call& call) {
  const bool adds = call.op() == "addmm";
  const FakeTensor left = call.Tensor(adds ? "mat1" : "self");
  const FakeTensor right = call.Tensor("mat2");
  const int64_t rank = call.op() == "bmm" ? 3 : 2;
  if (left.rank() != rank || right.rank() != rank)
    throw ShapeError(rank == 2 ? "it needs matrices" : "it needs batches of matrices");
  Require(left.dtype == right.dtype && left.device == right.device, "its operands differ in dtype or device");
  call.ExpectEqual(left.sizes[rank - 1], right.sizes[rank - 2], "the inner sizes");
  if (rank == 3) call.ExpectEqual(left.sizes[0], right.sizes[0], "the batch sizes");
  Exprs sizes = left.sizes;
  sizes.back() = right.sizes.back();
  if (adds) Expand(call.Tensor("self"), sizes, call.shapes());
  return Fake::Of(call.New(left.dtype, left.device, sizes));
}

bool IsChannelsLast(const FakeTensor& tensor, const Shapes& shapes) {
  return tensor.rank() == 4 && HasStrides(tensor, DenseStrides(tensor.sizes, ChannelsLastOrder(4)), shapes) &&
         !IsContiguous(tensor, shapes);
}

Fake Convolution(const Call& call) {
  const FakeTensor input = call.Tensor("input");
  const FakeTensor weight = call.Tensor("weight");
  Require(input.rank() >= 3 && input.rank() <= 4 && weight.rank() == input.rank(), "its rank is unusual");
  Require(!call.Flag("transposed") && input.numel() != 0, "it is transposed or empty");
  Shapes& shapes = call.shapes();
  call.ExpectEqual(input.sizes[1], weight.sizes[1] * call.Int("groups"), "the channels of input and weight");
  Exprs sizes = {input.sizes[0], weight.sizes[0]};
  for (int64_t dim = 2; dim < input.rank(); ++dim) {
    const auto setting = [&](const char* name) {
      const Dims values = call.FixedList(name);
      Require(values.size() == 1 || std::ssize(values) == input.rank() - 2, "its settings do not suit its rank");
      return values[values.size() == 1 ? 0 : dim - 2];
    };
    const Expr room = input.sizes[dim] + 2 * setting("padding") - (weight.sizes[dim] - 1) * setting("dilation") - 1;
    if (shapes.Less(room, 0)) throw ShapeError("the kernel is larger than the padded input");
    sizes.push_back(shapes.AsSize(FloorDiv(room, setting("stride")) + 1));
  }
  const bool channels_last = IsChannelsLast(input, shapes) || IsChannelsLast(weight, shapes);
  return Fake::Of(
      call.New(input.dtype, input.device, sizes, channels_last ? ChannelsLastOrder(4) : PlainOrder(input.rank())));
}

}  // namespace

RuleRows LibraryRules() {
  return {
      {"mm", "self mat2", MatrixProduct, "mm.out"},
      {"bmm", "self mat2", MatrixProduct, "bmm.out"},
      {"addmm", "self mat1 mat2 beta=1 alpha=1", MatrixProduct, "addmm.out"},
      {"convolution", "input weight bias stride padding dilation transposed output_padding groups", Convolution},
  };
}

}  // namespace matchstick::compiler
