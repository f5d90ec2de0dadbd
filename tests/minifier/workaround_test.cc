#include "minifier/bisect/workaround.h"

#include "absl/strings/match.h"
#include "minifier/checks/check.h"
#include "minifier/report/fixes_file.h"
#include "tests/fake_runner.h"

namespace matchstick {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const SourceLine kLineAtFault = {.file = "/src/model.py", .line = 3, .function = "block", .code = "y = x[\"a\"].op()"};

TEST(Workaround, AFunctionsOpsLeaveTheGraph) {
  Case subject;
  AddInput(subject, "x", {4});
  AddOp(subject, "a", "before", {"x"});
  const SourceLine line = {.file = "model.py", .line = 3, .function = "block"};
  AddOp(subject, "b", "first", {"a"}).source = line;
  AddOp(subject, "c", "second", {"b", "x"}).source = line;
  AddOp(subject, "d", "after", {"c", "a"});
  const Case outlined = WithUncompiled(subject, line);
  ASSERT_EQ(VerifyCase(outlined), absl::OkStatus());
  EXPECT_TRUE(HasOp(outlined, "before") && HasOp(outlined, "after"));
  EXPECT_FALSE(HasOp(outlined, "first") || HasOp(outlined, "second"));
  EXPECT_THAT(Outputs(outlined.graph.subgraphs.at(0)), ElementsAre("c"));
  EXPECT_THAT(ScriptOf(outlined), HasSubstr("@torch.compiler.disable\n"));
}

TEST(Proposals, GoByTheOptionsThatWereGiven) {
  const auto code = [](const Keywords& options) {
    std::string all;
    for (const Proposal& proposal : Proposals({.options = options})) all += proposal.workaround.code + "\n";
    return all;
  };
  EXPECT_EQ(code({}), "model = torch.compile(model, dynamic=False)\n");
  EXPECT_EQ(code({{"dynamic", Argument::Code("False")}, {"fullgraph", Argument::Code("True")}}),
            "model = torch.compile(model, fullgraph=False)\n");
}

// Every workaround cures the repro. What it does to the whole case is looked up by a part of its text.
class WorkaroundChoice : public testing::Test {
 protected:
  WorkaroundChoice() { FindNode(whole.graph, "v2")->source = kLineAtFault; }

  static Trial Costs(double ratio) {
    return {.verdict = Verdict::kPasses, .measurements = {{"step_ratio", {ratio}}, {"yardstick_seconds", {0.01}}}};
  }
  static Trial Other() { return {.verdict = Verdict::kOther, .failure = *Classify(Raises("TypeError"))}; }

  Findings Choose() {
    const auto on = [&](const std::string& script) -> Experiment {
      return [&, script](const Switches& switches) {
        if (!absl::StrContains(script, "op_4") && script != "rest") return Trial{.verdict = Verdict::kPasses};
        std::string text = script + switches.prelude;
        for (const auto& [name, value] : switches.options) text += value;
        for (const auto& [part, trial] : answers) {
          if (absl::StrContains(text, part)) return trial;
        }
        return Trial{.verdict = script == "rest" ? Verdict::kPasses : Verdict::kSame};
      };
    };
    const Situation situation = {.remedies = {{"patch()"}, {"set_config()", {{"torch._inductor.config.size", "1"}}}},
                                 .lines = {kLineAtFault},
                                 .of_a_graph = true,
                                 .in_inductor = true,
                                 .passing_backend = "aot_eager"};
    Findings findings;
    EXPECT_TRUE(ChooseWorkaround(Proposals(situation),
                                 {.on = on,
                                  .repro = "repro",
                                  .reduced = Chain(2),
                                  .whole = whole,
                                  .rest = [] { return "rest"; },
                                  .timed = true},
                                 findings)
                    .ok());
    return findings;
  }

  Workaround Chosen() { return Choose().workaround.value_or(Workaround()); }

  Case whole = Chain(4);
  std::map<std::string, Trial> answers;
};

TEST_F(WorkaroundChoice, TheNarrowestIsTakenIfItCostsNextToNothing) {
  answers = {{"fallback_to_eager", Costs(1.02)}, {"set_config", Costs(0.5)}};
  EXPECT_EQ(Chosen().fix, "fall_back(\n    \"model.py\",\n    \"y = x[\\\"a\\\"].op()\",\n)");
  EXPECT_EQ(Chosen().cost,
            "With it, a step of that graph takes 2% more time: 10.2 ms against 10.0 ms without the failing ops.");
}

TEST_F(WorkaroundChoice, OtherwiseTheCheapestIs) {
  answers = {
      {"fallback_to_eager", Costs(1.4)}, {"set_config", Costs(1.1)}, {"patch", Costs(1.09)}, {"aot_eager", Costs(2)}};
  const Findings findings = Choose();
  EXPECT_EQ(Chosen().code, "model = torch.compile(model, options={\"size\": 1})");
  EXPECT_THAT(Chosen().fix, HasSubstr("configure_graph("));
  EXPECT_EQ(findings.alternatives.at(0).code, "patch()");
}

TEST_F(WorkaroundChoice, AnotherBugDoesNotCallForAWiderOne) {
  answers = {{"fallback_to_eager", Other()}, {"aot_eager", Costs(2)}};
  EXPECT_THAT(Chosen().code, HasSubstr("aot_eager"));
  answers["rest"] = Other();
  EXPECT_THAT(Chosen().fix, HasSubstr("fall_back("));
  EXPECT_EQ(Chosen().checked, "the unreduced case, up to its next failure");
}

TEST(FixesFile, HasOnlyWhatItsEntriesNeedAndIsOnlyAddedTo) {
  const FixEntry entry = {.reason = "error: \"\"\"\nimport os",
                          .torch = "2.0",
                          .workaround = {.words = "do\nthis", .fix = "fall_back(\"a.py\")"}};
  const std::string first = FixesText({}, {entry});
  EXPECT_THAT(first, testing::AllOf(HasSubstr("def fall_back("), HasSubstr("def around_graphs("), HasSubstr("def fix("),
                                    Not(HasSubstr("def use_backend(")), Not(HasSubstr("\nimport os\"")),
                                    HasSubstr("# Do this.\n")));
  const std::string second = FixesText({"# mine\n", {"fix", "fall_back", "workaround_1"}}, {entry});
  EXPECT_THAT(second, testing::StartsWith("# mine\n\n\n@fix(\n"));
  EXPECT_THAT(second, HasSubstr("def workaround_2()"));
  const std::string third = FixesText({"import os\r\n", {"fix"}}, {entry});
  EXPECT_THAT(third, testing::AllOf(HasSubstr("\nimport re\n"), Not(HasSubstr("\nimport os\n")),
                                    HasSubstr("def warn_if_changed(")));
}

}  // namespace

}  // namespace matchstick
