#include "minifier/bisect/bisection.h"
#include "minifier/bisect/phases.h"
#include "tests/fake_runner.h"

namespace matchstick {
namespace {

// A letter for each of the four stages, and one for the script as it is: p passes, f fails, x fails in another way.
std::string FirstFailing(const std::string& letters, const Keywords& options = {}) {
  const auto experiment = [&](const Switches& switches) {
    size_t index = 0;
    const std::string backend = switches.options.empty() ? "" : switches.options.at("backend");
    while (index < kCompilerStages.size() && backend != Quote(kCompilerStages.at(index).backend)) ++index;
    return Trial{.verdict = letters[index] == 'p'   ? Verdict::kPasses
                            : letters[index] == 'f' ? Verdict::kSame
                                                    : Verdict::kOther};
  };
  const Ladder ladder = ClimbLadder(experiment, options, /*jobs=*/2).value();
  return ladder.first_failing ? ladder.stages[*ladder.first_failing].name + ", after " + ladder.passing_backend
                              : "none";
}

TEST(Stages, TheEarliestFromWhichAllLaterOnesFailIsAtFault) {
  EXPECT_EQ(FirstFailing("pppff"), "Inductor, after aot_eager_decomp_partition");
  EXPECT_EQ(FirstFailing("pffff"), "AOTAutograd, after eager");
  EXPECT_EQ(FirstFailing("fffff"), "Dynamo, after ");
  EXPECT_EQ(FirstFailing("pfpff"), "Inductor, after aot_eager_decomp_partition");
  EXPECT_EQ(FirstFailing("pfxff"), "Inductor, after eager");
  EXPECT_EQ(FirstFailing("pffpp"), "none");
}

TEST(Stages, AScriptsOwnBackendNeedNotStandOnThem) {
  const Keywords own = {{"backend", Argument::Code("mine")}};
  EXPECT_EQ(FirstFailing("ppppf", own), "its own backend, after inductor");
  EXPECT_EQ(FirstFailing("pppff", own), "its own backend, after aot_eager_decomp_partition");
  EXPECT_EQ(FirstFailing("fpppf", own), "Dynamo, after aot_eager_decomp_partition");
  EXPECT_EQ(FirstFailing("pfppf", {{"backend", Argument::String("aot_eager")}}),
            "AOTAutograd, after aot_eager_decomp_partition");
}

using BisectionTest = SessionTest;

TEST_F(BisectionTest, TheBackendIsTheOneThatTorchCompileGets) {
  runner.compiled = [](const Job& job) {
    const auto backend = job.switches.options.find("backend");
    const bool inductor = backend == job.switches.options.end() || backend->second == Quote("inductor");
    return inductor && Calls(job, "op_1") ? Raises("KeyError") : Outcome();
  };
  Case subject = Chain(1);
  subject.settings = {{R"(torch.distributed.init_process_group(backend="gloo"))"}};
  const std::string repro = EmitRepro(subject, Classify(Raises("KeyError")).value_or(Failure()), "2.0", {});
  const auto stage = [&](const Suspect& suspect) { return Bisect(suspect, NewSession(), Stop())->findings.stage; };
  EXPECT_EQ(stage({.job = {.script = repro}, .record = ReadRecord(repro, "").value()}), "Inductor");
  EXPECT_EQ(stage({.job = {.script = ScriptOf(subject)}}), "Inductor");
  // Without a footer, the uncompiled run shows it.
  runner.eager = [](const Job& /*job*/) { return Outcome{.options = {{"backend", Argument::Code("mine")}}}; };
  EXPECT_EQ(stage({.job = {.script = ScriptOf(Chain(2))}}), "its own backend");
}

TEST_F(BisectionTest, TheUnreducedCaseIsFoundAmongThoseWithOneLabel) {
  Capture capture = {.variants = {Chain(1), Chain(2)}};
  for (Case& subject : capture.variants) subject.variant.label = "Dynamo's graph and its earlier calls";
  ASSERT_TRUE(SaveCapture(capture, {folder}, folder).ok());
  capture = LoadCapture({folder}).value();
  ASSERT_TRUE(WriteResult({.variant = capture.variants[1].variant}, {folder}).ok());
  EXPECT_EQ(SuspectOf(ReadResult({folder}).value(), capture, std::nullopt).whole, capture.variants[1]);
}

}  // namespace
}  // namespace matchstick
