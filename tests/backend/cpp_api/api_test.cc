#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/var.h>
#include <c10/core/GradMode.h>
#include <compiler/runtime/matchstick.h>
#include <gmock/gmock.h>
#include <malloc.h>

#include <string>
#include <thread>

namespace matchstick {
namespace {

using at::Tensor;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

const CompileSettings kVerified = {.verify = true};

bool Close(const Tensor& ours, const Tensor& eager) {
  return ours.sizes() == eager.sizes() && ours.allclose(eager, 1e-4, 1e-4);
}

TEST(Api, ASizeThatChangesIsSymbolicFromTheSecondCompileOn) {
  const Tensor weight = at::randn({8, 16});
  const auto eager = [&](const Tensor& x) { return at::layer_norm(at::linear(x, weight).relu(), {8}).softmax(-1); };
  const auto compiled = Compile(eager, kVerified);
  for (const int64_t length : {5, 7, 11, 40}) {
    const Tensor x = at::randn({3, length, 16});
    EXPECT_TRUE(Close(compiled(x), eager(x)));
  }
  ASSERT_THAT(compiled.Compilations(), SizeIs(2));
  EXPECT_EQ(compiled.Compilations()[0].cause, "argument0.size(1) is 7, not 5");
  EXPECT_THAT(compiled.Compilations()[0].kernels, SizeIs(1));
}

TEST(Api, EachKindOfGuardExplainsItself) {
  const auto compiled = Compile([](Tensor& x, const Tensor& y, double by) { x.add_(y.flip(0), by); });
  const auto cause = [&](const Tensor& x, const Tensor& y, double by) {
    const Tensor expected = x + y.flip(0) * by;
    compiled(x, y, by);
    EXPECT_TRUE(Close(x, expected));
    return compiled.Compilations()[0].cause;
  };
  const Tensor x = at::randn({4, 4});
  cause(x, at::randn({4, 4}), 2);
  EXPECT_EQ(cause(x, x, 2), "argument1 now shares memory with argument0");
  EXPECT_EQ(cause(x, x, 3), "argument2 is 3, not 2");
  EXPECT_EQ(cause(x.t(), x, 3), "argument0.stride(0) is 1, not 4");
  EXPECT_THAT(cause(x.to(at::kDouble), x, 3), HasSubstr("is a float64 tensor of rank 2 on cpu, not a float32"));
  const c10::AutoGradMode no_grad(false);
  EXPECT_EQ(cause(x.to(at::kDouble), x, 3), "grad mode is 0, not 1");
}

TEST(Api, ABranchOnASizeIsAGuard) {
  const auto eager = [](const Tensor& x, const c10::SymInt& n) {
    return x.sym_size(0) % 4 == 0 ? x.view({-1, 4}) * n : x + n;
  };
  const auto compiled = Compile(eager, kVerified);
  for (const int64_t size : {8, 12, 16, 7, 9, 20}) {
    const Tensor x = at::randn({size});
    EXPECT_TRUE(Close(compiled(x, size + 1), eager(x, size + 1)));
  }
  ASSERT_THAT(compiled.Compilations(), SizeIs(3));
  EXPECT_THAT(compiled.Compilations()[1].cause, HasSubstr("argument0.size(0) = 7"));
}

TEST(Api, VarianceResizesItsOutAndMemoryStaysFlat) {
  const auto variance = Compile(
      [](const Tensor& x, Tensor& out) { return at::var_out(out, x, at::IntArrayRef{1}, at::Scalar(1), false); },
      kVerified);
  const auto in_use = [] { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  int64_t settled = 0;
  for (int64_t call = 0; call < 500; ++call) {
    if (call == 20) settled = in_use();
    const Tensor x = at::randn({2 + call * 37 % 501, 3 + call});
    const Tensor out = at::empty({0});
    ASSERT_TRUE(variance(x, out).is_same(out));
    ASSERT_TRUE(Close(out, x.var(1, true)));
  }
  EXPECT_LT(in_use() - settled, 256 << 10) << "bytes; malloc's own caches count as in use";
  EXPECT_THAT(variance.Compilations(), SizeIs(2));

  const auto of_all =
      Compile([](const Tensor& x, Tensor& out) { at::var_out(out, x, std::nullopt, std::nullopt, false); });
  for (const int64_t size : {5, 6, 7}) {
    const Tensor x = at::randn({size, 3});
    const Tensor out = at::empty({0});
    of_all(x, out);
    EXPECT_TRUE(Close(out, x.var()));
  }
}

TEST(Api, TheCacheIsBoundedAndKeepsNoInputAlive) {
  const auto compiled = Compile([](const Tensor& x, int64_t start) { return x.slice(0, start); }, {.cache_limit = 3});
  const Tensor x = at::randn({10});
  for (int64_t start = 0; start < 6; ++start)
    EXPECT_EQ(compiled(x, start).data_ptr<float>(), x.data_ptr<float>() + start);
  EXPECT_THAT(compiled.Compilations(), SizeIs(3));
  EXPECT_EQ(x.use_count(), 1);
  EXPECT_EQ(x.storage().use_count(), 1);
}

TEST(Api, SizesThatDependOnDataAndOpsWithoutARuleFallBack) {
  const auto eager = [](const Tensor& x) -> std::vector<Tensor> {
    const Tensor picked = x.masked_select(x > 0);
    return {(picked * 2).exp(), x.nonzero() + 1, at::cat({picked, picked}).sum(), std::get<0>(x.sort(1)).cumsum(0) / 2};
  };
  const auto compiled = Compile(eager, kVerified);
  for (const Tensor& x : {at::randn({5, 6}), at::randn({5, 6}), -at::randn({5, 6}).abs(), at::randn({7, 6})}) {
    const std::vector<Tensor> ours = compiled(x);
    for (size_t i = 0; i < ours.size(); ++i) EXPECT_TRUE(Close(ours[i], eager(x)[i])) << i;
  }
  EXPECT_THAT(compiled.Compilations(), SizeIs(2));
  EXPECT_THAT(compiled.Compilations()[0].fallbacks, testing::Contains("nonzero.default: it has no lowering"));
}

TEST(Api, MutationThroughViewsAndConvolutions) {
  const Tensor weight = at::randn({4, 3, 3, 3});
  const auto eager = [&](Tensor& x) {
    Tensor y = at::conv2d(x, weight).relu();
    y.view({-1}).slice(0, 0, 10).mul_(3);
    x.select(1, 0).copy_(x.select(1, 1) + at::arange(6));
    return y.unsqueeze_(0);
  };
  const Tensor ours = at::randn({2, 3, 6, 6});
  Tensor theirs = ours.clone();
  EXPECT_TRUE(Close(Compile(eager, kVerified)(ours), eager(theirs)));
  EXPECT_TRUE(Close(ours, theirs));
}

TEST(Api, ErrorsNameTheOpTheSizesAndTheLine) {
  const std::string line = "api_test.cc:" + std::to_string(__LINE__ + 1);
  const auto product = Compile([](const Tensor& x, const Tensor& y) { return x.mm(y); });
  EXPECT_THAT(
      [&] {
        product(at::randn({2, 3}), at::randn({4, 5}));
      },
      ThrowsMessage<c10::Error>(AllOf(HasSubstr("mm.default of float32[2, 3] and float32[4, 5]"), HasSubstr(line))));
  EXPECT_THAT([] { Compile([](const Tensor& x) { return x * x.sum().item<float>(); })(at::randn({2})); },
              ThrowsMessage<c10::Error>(HasSubstr("needs a tensor's values")));
  EXPECT_THAT([] { Compile([](const Tensor& x) { return x * *x.data_ptr<float>(); })(at::randn({2})); },
              ThrowsMessage<c10::Error>(HasSubstr("doesn't have storage")));
}

TEST(Api, ThreadsShareOneFunction) {
  const auto compiled = Compile([](const Tensor& x) { return x.sin().sum(1); });
  std::vector<int> right(3);
  std::vector<std::jthread> threads;
  threads.reserve(right.size());
  for (int& count : right) {
    threads.emplace_back([&] {
      for (int64_t size = 2; size < 40; ++size) {
        const Tensor x = at::randn({size, 9});
        count += static_cast<int>(Close(compiled(x), x.sin().sum(1)));
      }
    });
  }
  threads.clear();
  EXPECT_THAT(right, ElementsAre(38, 38, 38));
}

}  // namespace
}  // namespace matchstick
