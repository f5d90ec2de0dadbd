#include "minifier/checks/performance.h"

#include <random>

#include "minifier/capture/costs.h"
#include "minifier/case/loops.h"
#include "minifier/checks/growth.h"
#include "minifier/checks/repro.h"
#include "minifier/reductions/cut.h"
#include "minifier/report/report.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

// Draws pairs until the rule has had enough.
std::pair<Timing, size_t> TimeUntilSettled(const std::function<double()>& eager,
                                           const std::function<double()>& compiled) {
  std::vector<double> left;
  std::vector<double> right;
  while (!JudgePairs(left, right, {}).settled) {
    left.push_back(eager());
    right.push_back(compiled());
  }
  return {JudgePairs(left, right, {}), left.size()};
}

std::function<double()> Always(double seconds) {
  return [seconds] { return seconds; };
}

TEST(Timing, AClearAnswerTakesSixPairs) {
  const auto [slow, pairs] = TimeUntilSettled(Always(0.001), Always(0.005));
  EXPECT_EQ(slow.pace, Pace::kSlow);
  EXPECT_EQ(pairs, 6);
  EXPECT_EQ(TimeUntilSettled(Always(0.001), Always(0.0012)).first.pace, Pace::kFine);
}

TEST(Timing, TheOverheadOfATinyCallIsNotSlowCode) {
  EXPECT_EQ(TimeUntilSettled(Always(5e-6), Always(1e-4)).first.pace, Pace::kFine);
}

TEST(Timing, StallsOnEitherSideSeldomMakeAWrongVerdict) {
  std::mt19937 random(1);
  const auto stalling = [&](double seconds) {
    return [&random, seconds] { return seconds + (random() % 5 == 0 ? 0.02 : 0); };
  };
  int wrong = 0;
  for (int run = 0; run < 500; ++run) {
    wrong += TimeUntilSettled(stalling(0.001), stalling(0.001)).first.pace == Pace::kFine ? 0 : 1;
    wrong += TimeUntilSettled(stalling(0.001), stalling(0.004)).first.pace == Pace::kSlow ? 0 : 1;
  }
  EXPECT_LE(wrong, 2);
}

TEST(Timing, AWideIntervalAroundTheThresholdIsNoVerdict) {
  int turn = 0;
  const Timing noisy = TimeUntilSettled(Always(0.001), [&] { return ++turn % 2 == 0 ? 0.001 : 0.009; }).first;
  EXPECT_EQ(noisy.pace, Pace::kUnsure);
  EXPECT_DOUBLE_EQ(noisy.low, 1);
  EXPECT_DOUBLE_EQ(noisy.high, 9);
  EXPECT_NE(TimeUntilSettled(Always(0.01), [&] { return ++turn % 2 == 0 ? 0.0149 : 0.0151; }).first.pace,
            Pace::kUnsure);
}

// state = (state * x).sinh(), between two other ops.
Case Recurrence(int rounds) {
  Case subject;
  AddInput(subject, "x", {4});
  AddOp(subject, "state0", "torch.cos", {"x"}).source = {"model.py", 1};
  for (int i = 1; i <= rounds; ++i) {
    AddOp(subject, absl::StrCat("product", i), "torch.mul", {absl::StrCat("state", i - 1), "x"}).source = {"model.py",
                                                                                                           3};
    AddOp(subject, absl::StrCat("state", i), "torch.sinh", {absl::StrCat("product", i)}).source = {"model.py", 3};
  }
  AddOp(subject, "out", "torch.relu", {absl::StrCat("state", rounds)}).source = {"model.py", 4};
  return subject;
}

TEST(Loops, AnUnrolledLoopIsRolledUpWithWhatItCarries) {
  EXPECT_THAT(FindLoops(Recurrence(3).graph), testing::IsEmpty());
  Case subject = Recurrence(20);
  const std::vector<UnrolledLoop> loops = FindLoops(subject.graph);
  ASSERT_EQ(loops.size(), 1);
  EXPECT_EQ(loops[0].loop.rounds, 20);
  EXPECT_EQ(loops[0].line.line, 3);
  subject.focus = loops[0].body;
  subject.loop = loops[0].loop;
  ASSERT_TRUE(PredicateOracle({}).Observe(subject).ok());
  Case body = Focused(subject).value_or(Case());
  EXPECT_EQ(CountOps(body.graph), 2);
  EXPECT_THAT(ScriptOf(body), testing::AllOf(testing::HasSubstr("    for _ in range(rounds):"),
                                             testing::HasSubstr("        state10 = state11\n"),
                                             testing::HasSubstr("for rounds in (1, 2, 4, 8, 16, 20):")));
  ASSERT_TRUE(PredicateOracle({}).Observe(body).ok());
  EXPECT_THAT(LiveCarries(Cut(body, {"product11"}).value_or(body)), testing::IsEmpty());
}

TEST(Loops, ARoundEndsWhereTheArgumentsRepeat) {
  Case subject;
  AddInput(subject, "v0", {12});
  for (int i = 1; i <= 24; ++i)
    AddOp(subject, absl::StrCat("v", i), "torch.reshape", {absl::StrCat("v", i - 1)})
        .args.push_back(Argument::Int(2 + i % 2));
  EXPECT_EQ(FindLoops(subject.graph).at(0).loop.rounds, 12);
}

Failure TimedOutAfter(const std::vector<double>& seconds, double limit) {
  Outcome outcome = {.ending = Outcome::Ending::kTimedOut,
                     .measurements = {{"slow_compile", {100}}, {"rounds", {200}}, {"limit", {limit}}}};
  for (size_t i = 0; i < seconds.size(); ++i) outcome.measurements[absl::StrCat(1 << i)] = {seconds[i]};
  return Classify(outcome).value_or(Failure());
}

TEST(Growth, IsFasterThanTheGraphOnlyWhereNoiseCannotExplainIt) {
  EXPECT_TRUE(GrowthOf(TimedOutAfter({1.5, 1.5, 1.7}, 6)).value_or(Growth()).superlinear);
  const Growth linear = GrowthOf(TimedOutAfter({2.3, 2.3, 3.7, 3.1}, 7.5)).value_or(Growth());
  EXPECT_FALSE(linear.superlinear);
  EXPECT_EQ(linear.rounds, 16);
}

TEST(Growth, ACheapLoopDoesNotStandForASlowCompile) {
  const Failure cheap = TimedOutAfter({1, 1, 1, 1.1, 1.3, 1.8, 3}, 5);
  EXPECT_EQ(MatchOf(SlowCompileFailure("f", 400), cheap), Match::kDifferent);
  EXPECT_EQ(MatchOf(SlowCompileFailure("f", 400), TimedOutAfter({3, 3, 5}, 9)), Match::kSame);
  EXPECT_EQ(MatchOf(TimedOutAfter({3, 3, 5}, 9), cheap), Match::kDifferent);
}

class CostsTest : public testing::Test {
 protected:
  CostsTest() {
    Case subject = Chain(4);
    events.calls[2] = {1, subject.calls[0], subject.storages};
    events.graphs[1] = {.subject = std::move(subject)};
    events.profile = {
        .seconds = 100,
        .graphs = {
            {.graph = 1, .call = 2, .calls = 1000, .eager = std::vector(6, 0.02), .compiled = std::vector(6, 0.01)}}};
  }

  void Recompile(const std::string& guard) {
    profile().compiles.push_back({.function = 1, .seconds = 2, .guard = guard});
  }

  Profile& profile() { return *events.profile; }  // NOLINT(bugprone-unchecked-optional-access)

  std::vector<std::string> Kinds(const Thresholds& thresholds = {}) const {
    std::vector<std::string> kinds;
    for (const CostlyCase& found : FindCosts(events, thresholds, false)) kinds.emplace_back(found.failure.check->name);
    return kinds;
  }

  Events events;
};

TEST_F(CostsTest, ASlowKernelIsSuspectedInAGraphThatWins) {
  profile().graphs[0].regions = {{.nodes = {"v1"}, .eager = 1e-5, .compiled = 5e-4}};
  EXPECT_THAT(Kinds(), testing::IsEmpty());
  profile().graphs[0].regions.push_back({.nodes = {"v2", "v3"}, .eager = 0.001, .compiled = 0.005});
  const std::vector<CostlyCase> found = FindCosts(events, {}, false);
  ASSERT_EQ(found.size(), 1);
  EXPECT_TRUE(found[0].failure.tentative);
  EXPECT_DOUBLE_EQ(found[0].finding.seconds, 4);
  EXPECT_THAT(found[0].variants.at(0).focus, testing::ElementsAre("v2", "v3"));
}

TEST_F(CostsTest, RecompilesCountOnlyForOneGuard) {
  Recompile("tensor 'x' size mismatch at index 0. expected 512, actual 404");
  Recompile("GLOBAL_STATE changed: grad_mode");
  Recompile("self.step == 1");
  Recompile("self.step == 2");
  EXPECT_THAT(Kinds(), testing::IsEmpty());
  Recompile("self.step == 3");
  EXPECT_THAT(Kinds(), testing::ElementsAre("recompiles"));
  EXPECT_THAT(Kinds({.recompile_count = 4}), testing::IsEmpty());
  profile().compiles.back().at_limit = true;
  EXPECT_THAT(Kinds({.recompile_count = 4}), testing::ElementsAre("recompiles"));
}

TEST_F(CostsTest, ACompileCountsWhatTheCachesSavedAndNotItsStart) {
  profile().compiles = {{.graph = 1, .seconds = 70, .startup = 30}};
  EXPECT_THAT(Kinds(), testing::IsEmpty());
  profile().compiles.push_back({.graph = 1, .backward = true, .seconds = 1, .saved = 30});
  EXPECT_THAT(Kinds(), testing::ElementsAre("slow_compile"));
}

TEST_F(CostsTest, FindingsAreRankedByTheirShareOfTheRun) {
  GraphCost& graph = profile().graphs[0];
  graph.compiled.assign(6, 0.04);
  graph.eager_peak = 100 << 20;
  graph.compiled_peak = 200 << 20;
  EXPECT_THAT(Kinds(), testing::ElementsAre("memory", "slow"));
  graph.calls = 4000;
  EXPECT_THAT(Kinds(), testing::ElementsAre("slow", "memory"));
}

TEST_F(CostsTest, AGraphThatWasNotMeasuredIsSaidAndLeavesDoubt) {
  EXPECT_FALSE(LeavesDoubt(profile()));
  profile().graphs.push_back({.line = {.function = "<b>"}, .skipped = "it calls collectives"});
  EXPECT_TRUE(LeavesDoubt(profile()));
  EXPECT_THAT(ProfileText(profile()), testing::HasSubstr("was not measured, because it calls collectives"));
  EXPECT_THAT(ProfileHtml(profile()), testing::Not(testing::HasSubstr("<b>")));
}

TEST(Growth, AReproHoldsWhereverItsTimeoutFalls) {
  const Failure recorded = TimedOutAfter({3}, 9);
  EXPECT_TRUE(FailsAsRecorded(recorded, TimedOutAfter({2, 6}, 7)));
  Outcome early = {.ending = Outcome::Ending::kTimedOut,
                   .measurements = {{"rounds", {12}}, {"limit", {9}}, {"1", {3}}}};
  Outcome late = early;
  late.measurements["2"] = {6};
  EXPECT_TRUE(FailsAsRecorded(Classify(early).value_or(Failure()), Classify(late).value_or(Failure())));
  EXPECT_FALSE(FailsAsRecorded(recorded, Classify(late).value_or(Failure())));
}

TEST(Recompiles, TheAdviceFitsTheGuard) {
  const auto advice = [](const std::string& guard) {
    const Failure failure = RecompilesFailure(guard);
    return failure.check->describe(failure).nature;
  };
  EXPECT_THAT(advice("self.steps == 3"), testing::HasSubstr("buffer"));
  EXPECT_THAT(advice("tensor 'x' size mismatch at index 0. expected 2, actual 3"), testing::HasSubstr("mark_dynamic"));
  EXPECT_THAT(advice("len(items) == 3"), testing::HasSubstr("Stack the list"));
  EXPECT_THAT(advice("___check_obj_id(fn, 1234), type=<class 'function'>"), testing::HasSubstr("Make it once"));
  EXPECT_THAT(advice("self.phase == 'step 3'"), testing::HasSubstr("that text"));
}

}  // namespace
}  // namespace matchstick
