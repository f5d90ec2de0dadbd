#include <algorithm>
#include <cmath>
#include <csignal>
#include <limits>

#include "minifier/checks/comparison.h"
#include "minifier/checks/signature.h"
#include "minifier/outcome/message.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::ElementsAre;

Frame Torch(const std::string& file, const std::string& function) {
  return {"/env/site-packages/torch/" + file, 1, function};
}

Stack Compiling(const Stack& inner) {
  Stack stack = {{"train.py", 1, "main"},
                 Torch("_dynamo/convert_frame.py", "_compile"),
                 Torch("_dynamo/output_graph.py", "_call_user_compiler")};
  stack.insert(stack.end(), inner.begin(), inner.end());
  return stack;
}

Failure Raised(const std::string& type, const std::string& message, const std::string& function = "lower") {
  const Stack frames = {Torch("_inductor/graph.py", "run"), Torch("_inductor/ir.py", function),
                        Torch("_ops.py", "__call__")};
  return Classify({.ending = Outcome::Ending::kRaised,
                   .exceptions = {{"InductorError", type + ": " + message, Compiling({})}, {type, message, frames}}})
      .value_or(Failure());
}

TEST(Classify, FindsTheRootCauseUnderItsWrappers) {
  const Failure failure = Raised("KeyError", "'buf54'\n  target: aten.convolution.default");
  EXPECT_EQ(Describe(failure), "error in inductor: KeyError: 'buf54'");
  EXPECT_EQ(failure.op, "aten.convolution.default");
  EXPECT_THAT(failure.frames, ElementsAre("_inductor/ir.py:lower", "_inductor/graph.py:run"));
}

TEST(Classify, TakesTheFirstErrorOfACppCompile) {
  EXPECT_EQ(Raised("CppCompileError",
                   "C++ compile error\ng++ a.cpp\n/t/a.cpp:9:5: error: no member\n/t/a.cpp:10:1: error: next")
                .message,
            "no member");
}

TEST(Classify, TakesTheStageFromTheFrames) {
  const auto stage = [](const Stack& stack) {
    return Classify({.ending = Outcome::Ending::kSignal, .code = SIGSEGV, .stacks = {stack}}).value_or(Failure()).stage;
  };
  EXPECT_EQ(stage(Compiling({Torch("_functorch/aot_autograd.py", "run"), Torch("_dynamo/utils.py", "timed")})), "aot");
  EXPECT_EQ(stage(Compiling({{"train.py", 1, "my_backend"}})), "backend");
  EXPECT_EQ(stage({Torch("_dynamo/convert_frame.py", "_compile"), Torch("_dynamo/variables/base.py", "call")}),
            "dynamo");
  EXPECT_EQ(stage({Torch("_inductor/output_code.py", "__call__"), {"/tmp/cache/c4x.py", 1, "call"}}), "runtime");
}

TEST(Classify, KnowsMemoryFromOtherErrors) {
  EXPECT_EQ(Raised("RuntimeError", "DefaultCPUAllocator: can't allocate memory: 11532000000 bytes").kind,
            Failure::Kind::kOom);
  EXPECT_EQ(Raised("OutOfMemoryError", "CUDA").kind, Failure::Kind::kOom);
  EXPECT_EQ(Classify({.ending = Outcome::Ending::kSignal, .code = SIGKILL}).value_or(Failure()).kind,
            Failure::Kind::kOom);
  EXPECT_FALSE(Classify({.ending = Outcome::Ending::kExited}).has_value());
}

TEST(Signature, SurvivesShrinking) {
  EXPECT_TRUE(SameFailure(Raised("KeyError", "'buf54'"), Raised("KeyError", "'buf2'")));
  EXPECT_TRUE(SameFailure(Raised("E", "bad size (35, 2) of add_12 at 0x7f3a in /tmp/a/b.py, 4*Max(1, u1 - 4)"),
                          Raised("E", "bad size (1,) of add at 0x11 in /var/c.py, s3")));
}

TEST(Signature, DoesNotSlip) {
  const Failure reference = Raised("E", "no match for ‘operator+’ (VecMask<float, 1>)");
  EXPECT_FALSE(SameFailure(reference, Raised("E", "no match for ‘operator&’ (VecMask<float, 1>)")));
  EXPECT_FALSE(SameFailure(reference, Raised("E", "no match for ‘operator+’ (VectorizedN<int, 2>)")));
  EXPECT_FALSE(SameFailure(reference, Raised("F", reference.message)));
  EXPECT_FALSE(SameFailure(reference, Raised("E", reference.message, "fuse")));
  EXPECT_TRUE(Resembles(reference, Raised("E", reference.message, "renamed")));
}

TEST(Signature, AWrongResultStaysGross) {
  const auto wrong = [](Aspect aspect, double severity) {
    return Failure{.kind = Failure::Kind::kAccuracy, .divergence = {.aspect = aspect, .severity = severity}};
  };
  EXPECT_TRUE(SameFailure(wrong(Aspect::kOutputs, 500), wrong(Aspect::kInputs, 20)));
  EXPECT_FALSE(SameFailure(wrong(Aspect::kOutputs, 500), wrong(Aspect::kOutputs, 2)));
  EXPECT_FALSE(SameFailure(wrong(Aspect::kOutputs, 500), wrong(Aspect::kGradients, 500)));
}

TEST(Signature, AHangKeepsItsPlace) {
  const auto stuck = [](const std::string& function) {
    const Stack stack = Compiling({Torch("_dynamo/eval_frame.py", "_fn"),
                                   Torch("_inductor/sizevars.py", function),
                                   {"/env/lib/python3.11/site-packages/sympy/core.py", 1, "eval"}});
    return Classify({.ending = Outcome::Ending::kTimedOut, .stacks = {stack, stack}}).value_or(Failure());
  };
  EXPECT_EQ(stuck("simplify").message, "stuck in _inductor/sizevars.py:simplify");
  EXPECT_TRUE(SameFailure(stuck("simplify"), stuck("simplify")));
  EXPECT_FALSE(SameFailure(stuck("simplify"), stuck("fuse")));
}

TEST(Headline, LeavesOutOnlyWhatPyTorchAppends) {
  EXPECT_EQ(Headline("\n\nWhile executing %add : [num_users=1] = call_function[target=add]"), "");
  EXPECT_EQ(Headline("While executing unfold, it overlaps\n\nWhile executing %add"),
            "While executing unfold, it overlaps");
}

int64_t Wrong(double compiled, double eager, double spread, double epsilon) {
  return Compare(std::vector{compiled, 1.0}, std::vector{eager, 1.0}, std::vector{spread, 0.0}, epsilon).wrong;
}

TEST(Comparison, TellsWrongFromRounding) {
  constexpr double kFloat32 = 1.2e-7;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(Wrong(1.0001, 1, 0, kFloat32), 0);
  EXPECT_EQ(Wrong(1.1, 1, 0, kFloat32), 1);
  EXPECT_EQ(Wrong(1.1, 1, 0.05, kFloat32), 0);
  EXPECT_EQ(Wrong(NAN, 1, 0.05, kFloat32), 1);
  EXPECT_EQ(Wrong(1, kInfinity, 0, kFloat32), 1);
  EXPECT_EQ(Wrong(NAN, NAN, 0, kFloat32), 0);
  EXPECT_EQ(Wrong(NAN, 1, kInfinity, kFloat32), 0);
}

TEST(Comparison, IntegersAreExactUnlessRoundingMovesThem) {
  EXPECT_EQ(Wrong(1000001, 1000000, 0, 0), 1);
  EXPECT_EQ(Wrong(7, 3, 1, 0), 0);
}

TEST(Comparison, AFewUnexplainedFlipsAmongManyAreRounding) {
  const std::vector compiled(100, 1.0);
  const std::vector eager(100, 0.0);
  std::vector spread(100, 1.0);
  spread[0] = 0;
  EXPECT_EQ(Compare(compiled, eager, spread, 0).wrong, 0);
  std::fill_n(spread.begin(), 20, 0.0);
  EXPECT_EQ(Compare(compiled, eager, spread, 0).wrong, 20);
}

TEST(Comparison, AMaskDoesNotExcuseTheRest) {
  EXPECT_EQ(Compare(std::vector{-3.4e38, 2.0}, std::vector{-3.4e38, 1.0}, std::vector{0.0, 0.0}, 1.2e-7).wrong, 1);
}

}  // namespace
}  // namespace matchstick
