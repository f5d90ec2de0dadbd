#include <csignal>

#include "minifier/pipeline/minify.h"
#include "minifier/pipeline/phases.h"
#include "tests/fake_runner.h"

namespace matchstick {
namespace {

using testing::HasSubstr;
using testing::Not;
using Status = Result::Status;

// A chain of 12 ops, of which the compiler fails on the fifth.
class PipelineTest : public SessionTest {
 protected:
  PipelineTest() { runner.compiled = Buggy; }

  static Outcome Buggy(const Job& job) { return Calls(job, "op_5") ? Raises("KeyError") : Outcome(); }

  // Ctrl-C, as the runner sees it.
  static absl::Status Interrupt() {
    std::raise(SIGINT);
    return absl::CancelledError("interrupted");
  }

  absl::StatusOr<Minified> Attempt(int jobs = 1) { return Minify({capture, options, NewSession(jobs)}); }

  Result Run(int jobs = 1) {
    const Minified minified = Attempt(jobs).value();
    if (!minified.earlier_stands) {
      EXPECT_TRUE(WriteResult(minified.result, {folder}).ok());
    }
    return minified.result;
  }

  std::string ReproOnDisk() const { return ReadFile(RunFolder{folder}.repro()).value_or(""); }

  Capture capture = {Classify(Raises("KeyError")), {Chain(12)}};
  MinifyOptions options = {.rules = {.seconds = 100, .home = folder}, .just_failed = true};
};

TEST_F(PipelineTest, GivesAVerifiedMinimalRepro) {
  for (const int jobs : {1, 3}) {
    RemoveTree(RunFolder{folder}.journal());
    const Result result = Run(jobs);
    EXPECT_EQ(result.summary, "verified: 12 ops down to 1");
    EXPECT_TRUE(result.finished && result.minimal && result.others.empty());
    EXPECT_EQ(ReproOnDisk(), result.repro);
    EXPECT_THAT(result.repro, HasSubstr("op_5("));
  }
}

TEST_F(PipelineTest, AReplayThatFailsInAnotherWayIsOfferedToo) {
  capture.variants = {Chain(7), Chain(6)};
  runner.compiled = [](const Job& job) { return Calls(job, "op_7") ? Raises("TypeError") : Buggy(job); };
  const Result result = Run();
  EXPECT_EQ(result.summary, "verified: 6 ops down to 1");
  EXPECT_EQ(result.others.size(), 1);
}

TEST_F(PipelineTest, ASlowReplayThatPassesIsRepeatedOnlyForAWhile) {
  runner.compiled = [](const Job& /*job*/) { return Outcome{.seconds = 15}; };
  EXPECT_THAT(Run().summary, HasSubstr("too rare to show in 4 more attempts"));
}

TEST_F(PipelineTest, TheCapturesOwnCheckIsNotRepeatedOnTheSameInstallation) {
  for (const char* now : {"the same", "rebuilt"}) {
    RemoveTree(RunFolder{folder}.journal());
    std::string installation = "the same";
    int replays = 0;
    runner.compiled = [&](const Job& job) {
      replays += static_cast<int>(Calls(job, "op_1") && Calls(job, "op_12") && Calls(job, "op_6"));
      return absl::StrContains(job.script, "getmtime") ? Outcome{.output = installation} : Buggy(job);
    };
    const Task check = {capture, options, NewSession()};
    ASSERT_TRUE(Reproduce(check, /*guess=*/false, Stop()).ok());
    ASSERT_TRUE(journal->Vouch(InstallationOf(check, Stop()).value()).ok());
    installation = now;
    options.reduce = false;
    runner.fresh = Buggy;
    Run();
    EXPECT_EQ(replays, installation == "rebuilt" ? 2 : 1);
  }
}

TEST_F(PipelineTest, GoesOnToTheVariantThatFails) {
  capture.variants = {Chain(3), Chain(6)};
  capture.variants[1].variant = {Variant::Form::kAtenGraph, "the second", 2};
  const Result result = Run();
  EXPECT_EQ(result.variant, capture.variants[1].variant);
  EXPECT_EQ(result.ops_before, 6);
}

TEST_F(PipelineTest, AProgramThatFailsUncompiledIsNoFailure) {
  runner.eager = Buggy;
  const Result result = Run();
  EXPECT_EQ(result.status, Status::kNoFailure);
  EXPECT_THAT(result.summary, HasSubstr("fails uncompiled too"));
  EXPECT_EQ(ReproOnDisk(), "");
}

TEST_F(PipelineTest, AReplayThatIsItselfBrokenClearsNobody) {
  for (const Outcome& broken : {Raises("NameError"), Outcome{.ending = Outcome::Ending::kTimedOut}}) {
    runner.eager = [&](const Job& /*job*/) { return broken; };
    EXPECT_EQ(Run().status, Status::kNotReproduced);
  }
}

TEST_F(PipelineTest, KeepsAnOpWithoutWhichTheCaseIsInvalid) {
  runner.eager = [](const Job& job) { return Calls(job, "op_9") ? Outcome() : Raises("KeyError"); };
  const Result result = Run();
  EXPECT_EQ(result.summary, "verified: 12 ops down to 2");
  EXPECT_THAT(result.repro, HasSubstr("op_9("));
}

TEST_F(PipelineTest, BacksOffToAStepThatVerifies) {
  runner.fresh = [](const Job& job) { return Calls(job, "op_4") ? Buggy(job) : Outcome(); };
  const Result result = Run();
  EXPECT_EQ(result.status, Status::kVerified);
  EXPECT_THAT(ReproOnDisk(), HasSubstr("op_4("));
  EXPECT_LT(result.ops_after, 12);
  EXPECT_FALSE(result.finished || result.minimal);
}

TEST_F(PipelineTest, SaysSoIfNoStepVerifiesAndKeepsAnEarlierReproThatDid) {
  const auto otherwise = [](const Job& /*job*/) { return Raises("OSError"); };
  runner.fresh = otherwise;
  EXPECT_THAT(Run().summary, HasSubstr("not verified: in a fresh interpreter it fails in another way: error: OSError"));
  runner.fresh = nullptr;
  const std::string verified = Run().repro;
  runner.fresh = otherwise;
  EXPECT_TRUE(Attempt()->earlier_stands);
  EXPECT_EQ(ReproOnDisk(), verified);
}

TEST_F(PipelineTest, AVerifierThatIsKilledIsOutOfMemoryOnlyIfTheKernelSaysSo) {
  Outcome killed = {.ending = Outcome::Ending::kSignal, .code = SIGKILL};
  runner.fresh = [&](const Job& job) { return Calls(job, "op_4") ? Buggy(job) : killed; };
  EXPECT_THAT(Attempt().status().ToString(), HasSubstr("Run the same command again"));
  RemoveTree(RunFolder{folder}.journal());
  killed.measurements["oom_kills"] = {1};
  EXPECT_THAT(Run().repro, HasSubstr("op_4("));
}

TEST_F(PipelineTest, AFailureOfSomeInterpretersSaysSo) {
  int interpreters = 0;
  runner.fresh = [&](const Job& job) { return ++interpreters == 1 ? Outcome() : Buggy(job); };
  const Result result = Run();
  EXPECT_EQ(result.summary, "verified: 12 ops down to 1");
  EXPECT_THAT(result.repro, HasSubstr("PYTHONHASHSEED"));
}

TEST_F(PipelineTest, AFlakyFailureGetsALoop) {
  int tries = 0;
  runner.compiled = [&](const Job& job) {
    return absl::StrContains(job.script, "in range(") || ++tries % 3 == 0 ? Buggy(job) : Outcome();
  };
  const Result result = Run();
  EXPECT_EQ(result.summary, "verified: 12 ops down to 1");
  EXPECT_TRUE(result.rate.value_or(Rate()).flaky());
  EXPECT_THAT(result.repro, HasSubstr("The failure is flaky"));
}

TEST_F(PipelineTest, AFailureFoundFlakyWhileVerifyingKeepsItsLoopUnverified) {
  bool flaky = false;
  int tries = 0;
  runner.fresh = [&](const Job& /*job*/) {
    flaky = true;
    return Outcome();
  };
  runner.compiled = [&](const Job& job) { return !flaky || ++tries % 3 == 0 ? Buggy(job) : Outcome(); };
  const Result result = Run();
  EXPECT_EQ(result.status, Status::kUnverified);
  EXPECT_THAT(result.repro, AllOf(HasSubstr("single attempts failed"), HasSubstr("The failure is flaky")));
}

TEST_F(PipelineTest, FindsABugThatTheFirstOneHid) {
  runner.compiled = [](const Job& job) {
    return !Calls(job, "op_5") && Calls(job, "op_4") && Calls(job, "op_11") ? Raises("OSError") : Buggy(job);
  };
  const Result result = Run();
  ASSERT_EQ(result.others.size(), 1);
  EXPECT_EQ(LoadCapture({result.others[0].parent_path()})->failure.value_or(Failure()).type, "OSError");
}

TEST_F(PipelineTest, AnInterruptWhileReproducingLeavesNothing) {
  runner.compiled = [](const Job& /*job*/) { return Interrupt(); };
  EXPECT_TRUE(absl::IsCancelled(Attempt().status()));
  EXPECT_EQ(ReproOnDisk(), "");
}

TEST_F(PipelineTest, AnInterruptWhileReducingVerifiesTheBestSoFarAndCanBeResumed) {
  int trials = 0;
  runner.compiled = [&](const Job& job) -> absl::StatusOr<Outcome> {
    if (++trials == 3) return Interrupt();
    return Buggy(job);
  };
  const Result first = Run();
  EXPECT_EQ(first.summary, "verified: 12 ops down to 6");
  EXPECT_FALSE(first.finished);
  const Result second = Run();
  EXPECT_EQ(second.summary, "verified: 12 ops down to 1");
  EXPECT_EQ(second.history.at(0).size, 6);
}

TEST_F(PipelineTest, AnInterruptWhileVerifyingLeavesTheReproUnverified) {
  runner.fresh = [](const Job& /*job*/) { return Interrupt(); };
  EXPECT_EQ(Run().summary, "the repro is not verified: interrupted");
  EXPECT_THAT(ReproOnDisk(), AllOf(HasSubstr("op_5("), Not(HasSubstr("op_4("))));
}

TEST_F(PipelineTest, AnInterruptWhileLookingForASecondBugKeepsTheVerification) {
  bool verified = false;
  bool looked = false;
  runner.fresh = [&](const Job& job) {
    verified = true;
    return Buggy(job);
  };
  runner.compiled = [&](const Job& job) -> absl::StatusOr<Outcome> {
    looked = verified;
    if (looked) return Interrupt();
    return Buggy(job);
  };
  EXPECT_EQ(Run().summary, "verified: 12 ops down to 1");
  EXPECT_TRUE(looked);
}

TEST_F(PipelineTest, AHangThatWasNotPolishedIsNotCalledMinimal) {
  const Outcome stuck = {.ending = Outcome::Ending::kExited, .code = 1, .measurements = {{"watchdog", {1}}}};
  runner.compiled = [&](const Job& job) { return std::ranges::count(job.script, '=') > 30 ? stuck : Outcome(); };
  capture = {Classify(stuck), {Chain(60)}};
  Arm({.seconds = 50}, capture.failure, capture.variants[0]);
  const Result result = Run();
  EXPECT_EQ(result.status, Status::kVerified);
  EXPECT_TRUE(result.finished);
  EXPECT_FALSE(result.minimal);
}

TEST_F(PipelineTest, UsesOnlyTheReductionsThatAreNamed) {
  options.skipped = ReductionsToSkip({"windows", "sizes"}, {"sizes"}).value();
  const Result result = Run();
  EXPECT_EQ(result.summary, "verified: 12 ops down to 3");
  EXPECT_THAT(result.repro, HasSubstr("randn(4)"));
  EXPECT_FALSE(result.minimal);
  EXPECT_THAT(ReductionsToSkip({}, {"window"}).status().ToString(), HasSubstr("no reduction 'window'"));
}

}  // namespace
}  // namespace matchstick
