// Compiles a function that resizes its `out` argument, and shows why it is compiled a second time but not a third.
#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/var.h>
#include <compiler/runtime/matchstick.h>

#include <iostream>

int main() {
  const auto variance = matchstick::Compile([](const at::Tensor& x, at::Tensor& out) {
    at::var_out(out, x.tanh(), /*dim=*/at::IntArrayRef{1}, /*correction=*/at::Scalar(1), /*keepdim=*/false);
  });
  for (const int64_t rows : {4, 9, 30}) {
    const at::Tensor x = at::randn({rows, 10 * rows});
    const at::Tensor out = at::empty({0});
    variance(x, out);
    std::cout << x.sizes() << " gives " << out.sizes() << ", off by "
              << (out - x.tanh().var(1, true)).abs().max().item<float>() << "\n";
  }
  for (const matchstick::Compilation& compilation : variance.Compilations()) {
    std::cout << "compiled " << (compilation.cause.empty() ? "at the first call" : "because " + compilation.cause)
              << "\n";
  }
}
