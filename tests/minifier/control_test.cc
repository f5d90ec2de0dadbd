#include "minifier/pipeline/control.h"

#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using Finding = Control::Finding;
using testing::HasSubstr;

// A run of one process, whose compiled function returns these losses.
ProgramRun RunWithLosses(const std::vector<double>& losses, int status = 0) {
  ProgramRun run = {.ending = {Outcome::Ending::kExited, status}};
  ProcessTrace& trace = run.traces["0_0.jsonl"];
  for (const double loss : losses) {
    const CrossingPart part = {
        .text = std::isfinite(loss) ? "finite" : "not finite", .length = loss, .projections = {0}};
    trace.crossings.push_back({.name = "step", .line = {.file = "train.py", .line = 9}, .parts = {{"result", part}}});
  }
  trace.begun = static_cast<int>(losses.size());
  return run;
}

Agreement CompareLosses(const std::vector<double>& compiled, const std::vector<double>& uncompiled) {
  return CompareTraces(RunWithLosses(compiled).traces, RunWithLosses(uncompiled).traces);
}

TEST(Crossings, TheFirstDifferenceHasItsStepAndLine) {
  const Agreement agreement = CompareLosses({4, 3, 3, 9}, {4, 3, 2, 1});
  ASSERT_TRUE(agreement.difference);
  EXPECT_EQ(agreement.compared, 2);
  EXPECT_EQ(agreement.difference->onset.step, 2);
  EXPECT_EQ(agreement.difference->onset.line.line, 9);
}

TEST(Crossings, RoundingThatGrowsIsNoDifferenceAndIsNotCalledAgreement) {
  const Agreement agreement = CompareLosses({1.0001, 1.001, 1.01, 1.1, 2}, {1, 1, 1, 1, 1});
  EXPECT_FALSE(agreement.difference);
  EXPECT_TRUE(agreement.drifted);
  EXPECT_EQ(agreement.compared, 4);
}

TEST(Crossings, ANaNIsADifferenceEvenAfterRounding) { EXPECT_TRUE(CompareLosses({1.001, NAN}, {1, 1}).difference); }

class ControlTest : public FolderTest {
 protected:
  // `uncompiled` are the controls, in their order.
  Control Settle(const ProgramRun& compiled, std::vector<ProgramRun> uncompiled) {
    const Launch launch = [&](const Orders& orders) {
      given.push_back(orders);
      if (!orders.uncompiled) return compiled;
      ProgramRun next = uncompiled.front();
      if (uncompiled.size() > 1) uncompiled.erase(uncompiled.begin());
      return next;
    };
    return RunControl(compiled, /*checked=*/false, launch, observer).value();
  }

  std::vector<Orders> given;
};

TEST_F(ControlTest, AgreementTakesOneMoreRunAndSaysWhatWasCompared) {
  const Control control = Settle(RunWithLosses({3, 2}), {RunWithLosses({3, 2})});
  EXPECT_EQ(control.finding, Finding::kAgrees);
  EXPECT_THAT(control.words, HasSubstr("crosses 2 compiled calls"));
  EXPECT_EQ(given.size(), 1);
}

TEST_F(ControlTest, TheControlStopsOncePastTheFailure) {
  const Control control = Settle(RunWithLosses({3, 2}, 1), {RunWithLosses({3, 2})});
  EXPECT_EQ(control.finding, Finding::kDiffers);
  EXPECT_EQ(given.at(0).until.at("0_0.jsonl"), 2);
}

TEST_F(ControlTest, AFailureThatTheControlSharesIsTheProgramsOwn) {
  EXPECT_EQ(Settle(RunWithLosses({3}, 1), {RunWithLosses({3}, 1)}).finding, Finding::kFailsToo);
}

TEST_F(ControlTest, ACrashIsNotExcusedByTheControlsException) {
  ProgramRun crashed = RunWithLosses({3});
  crashed.ending = {Outcome::Ending::kSignal, SIGSEGV};
  EXPECT_NE(Settle(crashed, {RunWithLosses({3}, 1)}).finding, Finding::kFailsToo);
}

TEST_F(ControlTest, AFailureAtAnotherLineIsAnotherFailure) {
  const auto failing_at = [](int line) {
    ProgramRun run = RunWithLosses({3}, 1);
    run.traces.begin()->second.fatal = {
        .ending = Outcome::Ending::kRaised,
        .exceptions = {{.type = "AssertionError", .frames = {{.file = "train.py", .line = line}}}}};
    return run;
  };
  EXPECT_EQ(Settle(failing_at(5), {failing_at(5)}).finding, Finding::kFailsToo);
  EXPECT_EQ(Settle(failing_at(5), {failing_at(6)}).finding, Finding::kDiffers);
}

TEST_F(ControlTest, FewerCallsAreADifferenceUnlessTheirNumberVariesAnyway) {
  EXPECT_EQ(Settle(RunWithLosses({3}), {RunWithLosses({3, 3})}).finding, Finding::kDiffers);
  EXPECT_EQ(Settle(RunWithLosses({3}), {RunWithLosses({3, 3}), RunWithLosses({3, 3, 3})}).finding,
            Finding::kNotDeterministic);
}

TEST_F(ControlTest, AFirstRunThatDiffersFromAllLaterOnesRaisesNoAlarm) {
  const Launch launch = [](const Orders& /*orders*/) { return RunWithLosses({5}); };
  EXPECT_EQ(RunControl(RunWithLosses({3}), false, launch, observer)->finding, Finding::kNotDeterministic);
}

TEST_F(ControlTest, AnExceptionThatOnlyTheControlRaisesDoesNotClearTheCompiler) {
  EXPECT_NE(Settle(RunWithLosses({3}), {RunWithLosses({3}, 1)}).finding, Finding::kFailsToo);
}

TEST_F(ControlTest, AProgramThatVariesByItselfRaisesNoAlarm) {
  EXPECT_EQ(Settle(RunWithLosses({3}), {RunWithLosses({5}), RunWithLosses({7})}).finding, Finding::kNotDeterministic);
  EXPECT_EQ(Settle(RunWithLosses({3}, 1), {RunWithLosses({3}), RunWithLosses({3}, 1)}).finding,
            Finding::kNotDeterministic);
}

TEST_F(ControlTest, OtherRandomNumbersAreNoDifference) {
  ProgramRun uncompiled = RunWithLosses({5});
  uncompiled.traces.begin()->second.crossings[0].drew = true;
  const Launch launch = [&](const Orders& orders) {
    return orders.uncompiled || orders.same_draws ? uncompiled : RunWithLosses({3});
  };
  EXPECT_EQ(RunControl(RunWithLosses({3}), false, launch, observer)->finding, Finding::kAgrees);
}

TEST_F(ControlTest, BisectionFindsEachFrameInFewRuns) {
  constexpr int kFrames = 13;
  ProgramRun wrong = RunWithLosses({9});
  for (int i = 0; i < kFrames; ++i)
    wrong.traces.begin()->second.frames.push_back({.line = {.function = absl::StrCat("f", i)}});
  const Control control = Settle(wrong, {RunWithLosses({3})});
  for (int guilty = 0; guilty < kFrames; ++guilty) {
    int runs = 0;
    const Launch launch = [&](const Orders& orders) {
      ++runs;
      return orders.frames > guilty ? wrong : RunWithLosses({3});
    };
    const std::optional<GuiltyFrame> frame = BisectFrames(control, launch, observer).value();
    ASSERT_TRUE(frame);
    EXPECT_EQ(frame->line.function, absl::StrCat("f", guilty));
    EXPECT_LE(runs, 5);
  }
}

}  // namespace
}  // namespace matchstick
