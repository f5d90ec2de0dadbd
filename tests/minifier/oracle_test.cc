
#include "minifier/search/search.h"
#include "minifier/search/trial_oracle.h"
#include "tests/fake_runner.h"

namespace matchstick {
namespace {

using OracleTest = SessionTest;

TEST_F(OracleTest, CachesVerdictsKeepsOtherFailuresAndResumes) {
  runner.eager = [](const Job& job) { return Calls(job, "op_4") ? Raises("Ours") : Outcome(); };
  runner.compiled = [](const Job& job) {
    return Calls(job, "op_2") ? Raises(Calls(job, "op_3") ? "Other" : "Ours") : Outcome();
  };
  const Failure ours = {.type = "Ours", .message = "it broke"};
  const std::vector<Verdict> expected = {Verdict::kPasses, Verdict::kSame, Verdict::kOther, Verdict::kInvalid};
  const Path file = folder / "journal.jsonl";
  for (int round = 0; round < 2; ++round) {
    Session& session = NewSession();
    const TrialOracle oracle(session, {.reference = ours, .least = Match::kSame}, Stop());
    for (int ops = 1; ops <= 4; ++ops) EXPECT_EQ(oracle.Try(Chain(ops))->verdict, expected[ops - 1]);
    EXPECT_EQ(runner.runs, 7);
    EXPECT_EQ(session.others().size(), 1);
    EXPECT_EQ(journal->best().has_value(), round == 1);
    // As a kill in mid-write leaves it.
    ASSERT_TRUE(AppendToFile(file, "{\"format\": 1, \"ke").ok());
    ASSERT_TRUE((*Journal::Open(file))->AddBest({Chain(2), ours, 9}).ok());
  }
  ASSERT_TRUE(AppendToFile(file, "{\"format\": 2}\n").ok());
  EXPECT_THAT(Journal::Open(file).status().ToString(), testing::HasSubstr("a newer Matchstick"));
}

TEST_F(OracleTest, AVerdictHoldsOnlyUnderItsOwnRules) {
  Outcome raised = Raises("BackendCompilerFailed", "first line\nsecond line");
  runner.compiled = [&](const Job& job) { return job.reach < Reach::kAll ? Outcome() : raised; };
  const auto verdict = [&](Rules rules, int attempts = 1) {
    Case subject = Chain(1);
    subject.attempts = attempts;
    rules.reference = Classify(raised);
    return TrialOracle(NewSession(), std::move(rules), Stop()).Try(subject)->verdict;
  };
  EXPECT_EQ(verdict({.reach = Reach::kSource}), Verdict::kPasses);
  EXPECT_EQ(verdict({.reach = Reach::kSource}, 5), Verdict::kSame);
  EXPECT_EQ(verdict({}), Verdict::kSame);
  EXPECT_EQ(verdict({.check_text = "third"}), Verdict::kPasses);
  EXPECT_EQ(verdict({.check_text = "second"}), Verdict::kSame);
  EXPECT_EQ(verdict({.test = [](const Job& /*job*/, const Stop& /*stop*/) { return TestAnswer{false}; }}),
            Verdict::kPasses);
  EXPECT_EQ(verdict({.test = [](const Job& /*job*/, const Stop& /*stop*/) { return TestAnswer{true}; }}),
            Verdict::kSame);
}

TEST_F(OracleTest, AnEditMayNotLeaveAThreadRunningUnlessTheOriginalDid) {
  const Measurements lingering = {{"threads_left", {1}}};
  runner.eager = [&](const Job& job) { return Calls(job, "op_3") ? Outcome{.measurements = lingering} : Outcome(); };
  runner.compiled = [&](const Job& job) {
    Outcome outcome = Raises("Ours");
    if (Calls(job, "op_2") && !Calls(job, "op_3")) outcome.measurements = lingering;
    return outcome;
  };
  Failure ours = {.type = "Ours", .message = "it broke"};
  const auto verdict = [&](int ops) {
    return TrialOracle(NewSession(), {.reference = ours, .least = Match::kSame}, Stop()).Retry(Chain(ops))->verdict;
  };
  EXPECT_EQ(verdict(1), Verdict::kSame);
  EXPECT_EQ(verdict(2), Verdict::kInvalid);
  EXPECT_EQ(verdict(3), Verdict::kInvalid);
  ours.measurements = lingering;
  EXPECT_EQ(verdict(2), Verdict::kSame);
}

TEST_F(OracleTest, ATimeoutUnderLoadIsTriedAgainByTheNextCommand) {
  runner.compiled = [](const Job& /*job*/) { return Raises("Ours"); };
  const std::vector<Outcome> timeouts = {
      {.ending = Outcome::Ending::kTimedOut},
      {.ending = Outcome::Ending::kExited, .code = 1, .measurements = {{"watchdog", {1}}}}};
  for (int ops = 1; const Outcome& timeout : timeouts) {
    runner.eager = [&](const Job& /*job*/) { return timeout; };
    const TrialOracle loaded(NewSession(), {}, Stop());
    EXPECT_NE(loaded.Try(Chain(ops))->verdict, Verdict::kSame);
    runner.eager = [](const Job& /*job*/) { return Outcome(); };
    EXPECT_NE(loaded.Try(Chain(ops))->verdict, Verdict::kSame) << "one command waits for it only once";
    EXPECT_EQ(TrialOracle(NewSession(), {}, Stop()).Try(Chain(ops++))->verdict, Verdict::kSame);
  }
}

TEST_F(OracleTest, ATrialThatNeedsTheMachineHasItAlone) {
  std::atomic<int> running = 0;
  std::atomic<bool> shared = false;
  runner.compiled = [&](const Job& /*job*/) {
    if (++running > 1) shared = true;
    absl::SleepFor(absl::Milliseconds(2));
    --running;
    return Outcome();
  };
  Case subject = Chain(1);
  subject.limits_gpu = true;
  const TrialOracle oracle(NewSession(), {}, Stop());
  const auto retry = [&](size_t /*index*/) { return !oracle.Retry(subject).ok(); };
  ASSERT_TRUE(RunInOrder(16, 4, retry).ok());
  EXPECT_EQ(journal->trials(), 16);
  EXPECT_FALSE(shared);
}

}  // namespace
}  // namespace matchstick
