#include "compiler/runtime/multipliers.h"

#include <ATen/Context.h>
#include <ATen/ops/empty_strided.h>
#include <torch/csrc/api/include/torch/version.h>

#include "compiler/runtime/operators.h"
#include "compiler/runtime/workers.h"

namespace matchstick::compiler {
namespace {

// Nothing that the caller has switched on may see these ops.
template <typename Function>
auto Unseen(const Function& function) {
  const c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                                 c10::autocast_dispatch_keyset | c10::python_ks);
  return function();
}

std::function<void()> SampleProduct(Multiplier multiplier, DType dtype, int64_t rows, int64_t width) {
  if (multiplier == Multiplier::kOneDnn && !at::hasMKLDNN()) return nullptr;
  const auto matrix = [&](int64_t height) {
    return Unseen([&] {
      return at::empty_strided({height, width}, {width, 1}, at::dtype(static_cast<at::ScalarType>(dtype))).fill_(0.5);
    });
  };
  const auto run = [=, input = matrix(rows), weight = matrix(width), result = matrix(rows)] {
    if (multiplier == Multiplier::kBlas) {
      CallOperator(OperatorNamed("torch.ops.aten.mm.out"), {input, weight.t(), result});
    } else if (multiplier == Multiplier::kOneDnn) {
      CallOperator(OperatorNamed(kOneDnnTarget), {input, weight, {}, "none", c10::List<int64_t>(), ""});
    } else {
      const Array arrays[] = {{input.data_ptr(), dtype, {1, 1, rows, width}, {0, 0, width, 1}},
                              {weight.data_ptr(), dtype, {1, 1, width, width}, {0, 0, 1, width}},
                              {},
                              {result.data_ptr(), dtype, {1, 1, rows, width}, {0, 0, width, 1}}};
      const double numbers[] = {static_cast<double>(dtype)};
      Multiply({arrays, numbers, TorchWorkers()});
    }
  };
  return [run] { Unseen(run); };
}

}  // namespace

Multipliers TorchMultipliers() {
  return {[] {
            return c10::str(TORCH_VERSION, " on ", at::get_num_threads(), " threads, ",
                            at::globalContext().userEnabledMkldnn());
          },
          SampleProduct};
}

}  // namespace matchstick::compiler
