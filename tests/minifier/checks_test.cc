#include <algorithm>
#include <cmath>
#include <csignal>
#include <limits>

#include "minifier/case/variables.h"
#include "minifier/checks/comparison.h"
#include "minifier/checks/repro.h"
#include "minifier/checks/signature.h"
#include "minifier/emit/summary.h"
#include "minifier/outcome/message.h"
#include "nlohmann/json.hpp"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::ElementsAre;

bool IsSame(const Failure& reference, const Failure& found) { return MatchOf(reference, found) == Match::kSame; }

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
    return StageName(
        Classify({.ending = Outcome::Ending::kSignal, .code = SIGSEGV, .stacks = {stack}}).value_or(Failure()).stage);
  };
  EXPECT_EQ(stage(Compiling({Torch("_functorch/aot_autograd.py", "run"), Torch("_dynamo/utils.py", "timed")})), "aot");
  EXPECT_EQ(stage(Compiling({{"train.py", 1, "my_backend"}})), "backend");
  EXPECT_EQ(stage({Torch("_dynamo/convert_frame.py", "_compile"), Torch("_dynamo/variables/base.py", "call")}),
            "dynamo");
  EXPECT_EQ(stage({Torch("_inductor/output_code.py", "__call__"), {"/tmp/cache/c4x.py", 1, "call"}}), "runtime");
}

TEST(Classify, KnowsMemoryFromOtherErrors) {
  EXPECT_EQ(Raised("RuntimeError", "DefaultCPUAllocator: can't allocate memory: 11532000000 bytes").check,
            CheckNamed("oom"));
  EXPECT_EQ(Raised("OutOfMemoryError", "CUDA").check, CheckNamed("oom"));
  EXPECT_EQ(Classify({.ending = Outcome::Ending::kSignal, .code = SIGKILL}).value_or(Failure()).check,
            CheckNamed("oom"));
  EXPECT_FALSE(Classify({.ending = Outcome::Ending::kExited}).has_value());
}

TEST(Signature, SurvivesShrinking) {
  EXPECT_TRUE(IsSame(Raised("KeyError", "'buf54'"), Raised("KeyError", "'buf2'")));
  EXPECT_TRUE(IsSame(Raised("E", "bad size (35, 2) of add_12 at 0x7f3a in /tmp/a/b.py, 4*Max(1, u1 - 4)"),
                     Raised("E", "bad size (1,) of add at 0x11 in /var/c.py, s3")));
}

TEST(Signature, DoesNotSlip) {
  const Failure reference = Raised("E", "no match for ‘operator+’ (VecMask<float, 1>)");
  EXPECT_FALSE(IsSame(reference, Raised("E", "no match for ‘operator&’ (VecMask<float, 1>)")));
  EXPECT_FALSE(IsSame(reference, Raised("E", "no match for ‘operator+’ (VectorizedN<int, 2>)")));
  EXPECT_FALSE(IsSame(reference, Raised("F", reference.message)));
  EXPECT_FALSE(IsSame(reference, Raised("E", reference.message, "fuse")));
  EXPECT_TRUE(Resembles(reference, Raised("E", reference.message, "renamed")));
}

TEST(Signature, AWrongResultStaysGross) {
  const auto wrong = [](Aspect aspect, double severity) {
    return Failure{.check = CheckNamed("accuracy"), .divergence = {.aspect = aspect, .severity = severity}};
  };
  EXPECT_TRUE(IsSame(wrong(Aspect::kOutputs, 500), wrong(Aspect::kInputs, 20)));
  EXPECT_FALSE(IsSame(wrong(Aspect::kOutputs, 500), wrong(Aspect::kOutputs, 2)));
  EXPECT_FALSE(IsSame(wrong(Aspect::kOutputs, 500), wrong(Aspect::kGradients, 500)));
}

TEST(Signature, AHangKeepsItsPlace) {
  const auto stuck = [](const std::string& function) {
    const Stack stack = Compiling({Torch("_dynamo/eval_frame.py", "_fn"),
                                   Torch("_inductor/sizevars.py", function),
                                   {"/env/lib/python3.11/site-packages/sympy/core.py", 1, "eval"}});
    return Classify({.ending = Outcome::Ending::kTimedOut, .stacks = {stack, stack}}).value_or(Failure());
  };
  EXPECT_EQ(stuck("simplify").message, "stuck in _inductor/sizevars.py:simplify");
  EXPECT_TRUE(IsSame(stuck("simplify"), stuck("simplify")));
  EXPECT_FALSE(IsSame(stuck("simplify"), stuck("fuse")));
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

TEST(Checks, AScriptsOwnWatchdogIsAHangAndNoOtherExitIs) {
  const auto kind = [](Outcome::Ending ending, int code, const Measurements& measurements) {
    return std::string(
        Classify({.ending = ending, .code = code, .measurements = measurements}).value_or(Failure()).check->name);
  };
  EXPECT_EQ(kind(Outcome::Ending::kExited, 1, {{"watchdog", {1}}}), "hang");
  EXPECT_EQ(kind(Outcome::Ending::kSignal, SIGSEGV, {{"watchdog", {1}}}), "hang");
  EXPECT_EQ(kind(Outcome::Ending::kSignal, SIGFPE, {{"watchdog", {1}}}), "crash");
  EXPECT_EQ(kind(Outcome::Ending::kExited, 1, {}), "crash");
}

TEST(Checks, AnOomGetsALimitHoweverLittleIsFree) {
  const auto limit = [](int64_t free_bytes) {
    Case subject = Chain(1);
    Arm({.free_bytes = free_bytes}, Classify({.ending = Outcome::Ending::kSignal, .code = SIGKILL}), subject);
    return ScriptOf(subject);
  };
  EXPECT_THAT(limit(int64_t{9} << 30), testing::HasSubstr("RLIMIT_DATA, (4096 * 2**20"));
  EXPECT_THAT(limit(int64_t{3} << 29), testing::HasSubstr("RLIMIT_DATA, (1024 * 2**20"));
}

TEST(Checks, TheRecompileLimitIsToldByItsGuard) {
  const auto hit = [](const std::string& guard) {
    return Classify({.ending = Outcome::Ending::kRaised,
                     .exceptions = {{"FailOnRecompileLimitHit", "limit reached"}},
                     .measurements = {{"failing_guard", {.text = guard}}}})
        .value_or(Failure());
  };
  EXPECT_STREQ(hit("self.step == 3").check->name, "recompiles");
  EXPECT_TRUE(IsSame(hit("self.step == 3"), hit("self.step == 1")));
  EXPECT_FALSE(IsSame(hit("self.step == 3"), hit("len(batch) == 3")));
  Case subject = Chain(1);
  subject.calls.push_back(subject.calls[0]);
  Arm({}, hit("x"), subject);
  EXPECT_THAT(ScriptOf(subject), testing::HasSubstr("recompile_limit = 1\n"));
  EXPECT_EQ(nlohmann::json(subject).get<Case>(), subject);
}

TEST(Checks, ReadWhatTheFirstReleaseStored) {
  const auto kind = [](const char* json) {
    return std::string(nlohmann::json::parse(json).get<Failure>().check->name);
  };
  EXPECT_EQ(kind(R"({"type": "KeyError"})"), "error");
  EXPECT_EQ(kind(R"({"kind": "error", "type": "FailOnRecompileLimitHit"})"), "recompiles");
  for (const Check* check : Checks()) {
    const Failure failure = {.check = check, .type = check->only_type != nullptr ? check->only_type : ""};
    EXPECT_EQ(nlohmann::json(failure).get<Failure>().check, check);
  }
  const auto form = [](const char* label) { return nlohmann::json({{"road", label}}).get<Variant>().form; };
  EXPECT_EQ(form("the backward ATen graph under Inductor alone"), Variant::Form::kAtenGraph);
  EXPECT_EQ(form("the source of ATenWrapper"), Variant::Form::kSource);
}

TEST(Footer, HoldsTheFactsOfItsRepro) {
  Case subject = {.variant = {Variant::Form::kAtenGraph, "some graph", 3},
                  .options = {{"backend", Argument::String("eager")}}};
  AddInput(subject, "x", {4, 4}).strides = {1, 4};
  AddOp(subject, "a", "operator.iadd", {"x", "x"});
  AddOp(subject, "b", "flip", {"a"}).kind = Node::Kind::kMethod;
  AddOp(subject, "c", "operator.getitem", {"b", "x"});
  AddOp(subject, "d", "operator.neg", {"c"});
  AddOp(subject, "e", "torch.nn.functional.pad", {"d"});
  const std::string repro = EmitRepro(subject, {.check = CheckNamed("crash"), .stage = Stage::kRuntime}, "2.0", {});
  const ReproRecord record = ReadRecord(repro, "").value();
  const ReproRecord::Facts facts = record.facts.value_or(ReproRecord::Facts());
  EXPECT_EQ(record.failure.stage, Stage::kRuntime);
  EXPECT_EQ(facts.variant, subject.variant);
  EXPECT_EQ(facts.options, subject.options);
  EXPECT_THAT(facts.ops, ElementsAre("+=", "[]", "flip", "pad"));
  // A repro of the first release, which has only its text, falls into the same group.
  EXPECT_EQ(OpsInSource(repro), facts.ops);
}

TEST(Variables, AreRecordedOrElseKeptFromAReplayUnlessTheyDescribeTheMachine) {
  for (const char* name :
       {"TORCHINDUCTOR_CPP_DYNAMIC_THREADS", "TORCHINDUCTOR_ASSERT_INDIRECT", "ATEN_CPU_CAPABILITY", "TRITON_DEBUG"}) {
    EXPECT_TRUE(IsRecordedVariable(name) && !IsInheritedVariable(name)) << name;
  }
  for (const char* name : {"TORCHINDUCTOR_CACHE_DIR", "TORCHINDUCTOR_COMPILE_THREADS", "TRITON_PTXAS_PATH", "HOME",
                           "TORCHDYNAMO_REPRO_IGNORE_NON_FP"}) {
    EXPECT_TRUE(!IsRecordedVariable(name) && IsInheritedVariable(name)) << name;
  }
  EXPECT_FALSE(IsRecordedVariable("TORCHINDUCTOR_REDIS_URL") || IsInheritedVariable("TORCHINDUCTOR_REDIS_URL"));
}

}  // namespace
}  // namespace matchstick
