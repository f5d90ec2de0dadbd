#include "minifier/report/report.h"

#include "absl/strings/str_cat.h"
#include "minifier/report/dataflow.h"
#include "minifier/report/drawing.h"
#include "minifier/report/wording.h"
#include "support/machine.h"
#include "support/text.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Result BisectedResult() {
  Case subject;
  AddInput(subject, "x", {4});
  AddOp(subject, "wide", "torch.sinh", {"x"});
  AddOp(subject, "sum", "torch.cumsum", {"wide"});
  return {
      .status = Result::Status::kVerified,
      .failure =
          Failure{.stage = Stage::kInductor, .type = "KeyError", .message = "'buf3'", .op = "aten.cumsum.default"},
      .torch = "2.14.1",
      .toolchain = {{"C++ compiler", "g++ 12"}},
      .repro = "import torch\nprint('the repro')\n",
      .log = "Traceback: the log\n",
      .ops_before = 300,
      .ops_after = 2,
      .history = {{1, 40}, {5, 2}},
      .graph = subject.graph,
      .bisection = Findings{.ladder = {{"aot_eager", Verdict::kPasses}, {"inductor", Verdict::kSame}},
                            .culprits = {{.name = "pass:remove_noop_ops", .confirmed = true, .before = "y = clone(x)"}},
                            .workaround = Workaround{"config.fuse = False", "Switch fusion off.", "the repro"},
                            .versions = {{"2.12.0", Verdict::kPasses}, {"2.13.0", Verdict::kSame}},
                            .first_bad = "2.13.0"}};
}

TEST(Reports, HoldTheReproTheErrorAndTheBisection) {
  const Result result = BisectedResult();
  for (const std::string& report : {Markdown(result), Html(result)}) {
    for (const char* words :
         {"[inductor] KeyError", "the repro", "the log", "from 300 ops to 2", "aot_eager", "pass:remove_noop_ops",
          "y = clone(x)", "config.fuse = False", "2.12.0", "2.14.1", "g++ 12"}) {
      EXPECT_THAT(report, HasSubstr(words));
    }
  }
  EXPECT_THAT(Html(result), AllOf(HasSubstr("Size against time"), Not(HasSubstr("://")), Not(HasSubstr("src="))));
}

TEST(Reports, MarkTheOpThatTheCompilerNames) {
  const Result result = BisectedResult();
  EXPECT_THAT(FailingNodes(result.graph, result.failure.value_or(Failure())), testing::ElementsAre("sum"));
  EXPECT_THAT(Html(result), HasSubstr(R"(<g class="marked"><title>torch.cumsum)"));
}

TEST(Reports, BlameOnlyTheLinesThatTheReproKept) {
  Result result = BisectedResult();
  const SourceLine kept = {"model.py", 7, "forward", "x.cumsum(0)"};
  result.failure = Failure{.blamed = {{"model.py", 3, "forward", "x.flip(0)"}, kept}};
  EXPECT_THAT(Markdown(result), AllOf(HasSubstr("x.cumsum(0)"), HasSubstr("x.flip(0)")));
  result.graph.nodes.back().source = kept;
  EXPECT_THAT(Markdown(result), AllOf(HasSubstr("x.cumsum(0)"), Not(HasSubstr("x.flip(0)"))));
}

TEST(Reports, DrawNoHistoryOfACaseThatDidNotShrink) {
  Result result = BisectedResult();
  result.ops_before = result.ops_after;
  EXPECT_THAT(Html(result), Not(HasSubstr("Size against time")));
}

TEST(Reports, ShowTheDivergenceOfAWrongResult) {
  Result result = BisectedResult();
  Failure& failure = result.failure.emplace(Failure{.check = CheckNamed("accuracy"), .message = "output 0 differs"});
  failure.divergence.aspect = Aspect::kOutputs;
  failure.divergence.error = 2;
  failure.divergence.severity = 500;
  EXPECT_THAT(Html(result), AllOf(HasSubstr("Wrong result under torch.compile for sinh, cumsum"),
                                  HasSubstr("500 times what rounding can explain"), HasSubstr(">0.004<")));
}

TEST(Reports, TellWrongResultsApartByTheirOps) {
  Result flip = BisectedResult();
  flip.failure = Failure{.check = CheckNamed("accuracy")};
  flip.repro = "def forward(x):\n    return x.flip(0)\n";
  Result roll = flip;
  roll.repro = "def forward(x):\n    return x.roll(1)\n";
  EXPECT_THAT(Markdown(flip), AllOf(HasSubstr(GroupKey(flip)), Not(HasSubstr(GroupKey(roll)))));
  EXPECT_THAT(Html(roll), HasSubstr(GroupKey(roll)));
}

TEST(Reports, FitIntoAnIssue) {
  Result result = BisectedResult();
  std::string lines;
  for (int i = 0; i < 9000; ++i) absl::StrAppend(&lines, "value_", i, " = 1\n");
  result.repro = result.log = lines;
  result.bisection.emplace().culprits.assign(40, {.name = "pass:any", .before = lines, .after = lines});
  const std::string report = Markdown(result);
  EXPECT_LT(report.size(), 65536);
  EXPECT_THAT(report, AllOf(HasSubstr("only part of `repro.py`"), HasSubstr("value_8999"), HasSubstr("2.14.1")));
}

TEST(Reports, HaveNoEmptyBlock) {
  Result result = BisectedResult();
  result.log = "\n";
  result.bisection = Findings{.culprits = {{.name = "a", .after = "y = x"}, {.name = "b", .before = " \n"}},
                              .workaround = Workaround{"config.fuse = False"}};
  EXPECT_THAT(Markdown(result),
              AllOf(HasSubstr("The graph after it"), Not(testing::ContainsRegex("```[a-z]+\n[ \n]*```"))));
  EXPECT_THAT(Html(result), Not(HasSubstr("Before it")));
}

TEST(Reports, FoldAPageOfValuesAwayAndKeepItWhole) {
  Result result = BisectedResult();
  result.repro = "x = torch.tensor([";
  for (int i = 0; i < 500; ++i) absl::StrAppend(&result.repro, i, ", ");
  result.repro += "])\n";
  for (std::string report : {Markdown(result), Html(result)}) {
    const size_t whole = report.find(result.repro);
    const size_t fold = report.rfind("<details>", whole);
    ASSERT_LT(fold, whole);
    report.erase(fold, report.find("</details>", fold) - fold);
    EXPECT_THAT(report, AllOf(HasSubstr("tensor([0, 1, "), HasSubstr(" ... "), Not(HasSubstr(", 250, "))));
  }
}

TEST(Reports, ShowThatAnOpReadsWhatAWriteLeft) {
  Case subject;
  AddInput(subject, "x", {4});
  AddOp(subject, "copy", "torch.clone", {"x"});
  AddOp(subject, "early", "torch.transpose", {"x"});
  AddOp(subject, "set", "operator.setitem", {"x", "copy"});
  AddOp(subject, "late", "torch.unsqueeze", {"x"});
  Dataflow flow;
  for (const Node& node : subject.graph.nodes) flow.Add(node);
  EXPECT_THAT(flow.Sources({"x", "copy", "late"}), testing::ElementsAre("set", "copy", "late"));
  EXPECT_THAT(flow.Sources({"early"}), testing::ElementsAre("early", "set"));
  flow.Add(AddOp(subject, "through_view", "torch.relu_", {"late"}));
  EXPECT_THAT(flow.Sources({"x"}), testing::ElementsAre("x", "through_view"));
}

TEST(Reports, KeepTheUsersTextAsText) {
  Result result = BisectedResult();
  result.log = "```\n</pre><script>@team\x1B[2J\n";
  EXPECT_THAT(Markdown(result), HasSubstr("````text\n```\n</pre><script>@team[2J\n````\n"));
  EXPECT_THAT(Html(result), AllOf(HasSubstr("&lt;/pre&gt;&lt;script&gt;"), Not(HasSubstr("<script"))));
  EXPECT_EQ(CodeSpan("a`b\nc"), "`` a`b c ``");
}

TEST(Reports, NameNoHomeFolderOrUser) {
  Result result = BisectedResult();
  result.log = R"(/home/someone/a.py /Users/someone/b.py C:\Users\someone\c.py /tmp/torchinductor_someone/d.py)"
               " /data/someone/env/lib/python3.11/site-packages/torch/e.py";
  for (const std::string& report : {Markdown(result), Html(result)}) {
    EXPECT_THAT(report, HasSubstr(R"(~/a.py ~/b.py ~\c.py /tmp/torchinductor_user/d.py .../lib/python3.11/site-pack)"));
  }
}

TEST(Reports, NameNoOddHomeFolderAndNoUserAtTheEndOfAPath) {
  const std::map<const char*, std::string> before = {{"HOME", GetEnv("HOME")}, {"LOGNAME", GetEnv("LOGNAME")}};
  setenv("HOME", "/srv/Pat O'Neill", 1);
  setenv("LOGNAME", "poneill", 1);
  Result result = BisectedResult();
  result.log = "/srv/Pat O'Neill/a.py sys.path.append('/scratch/poneill')";
  for (const std::string& report : {Markdown(result), Html(result)}) {
    EXPECT_THAT(report, AllOf(HasSubstr("~/a.py"), HasSubstr("/scratch/user"), Not(HasSubstr("eill"))));
  }
  for (const auto& [name, value] : before) setenv(name, value.c_str(), 1);
}

using ResultFiles = FolderTest;

TEST_F(ResultFiles, GiveTheSameReportsWhenReadBack) {
  const RunFolder run = {folder};
  const Result result = BisectedResult();
  ASSERT_TRUE(WriteFile(run.repro(), result.repro).ok());
  ASSERT_TRUE(WriteReports(result, run).ok());
  const absl::StatusOr<Result> read = ReadResult(run);
  ASSERT_TRUE(read.ok());
  EXPECT_EQ(Markdown(*read), ReadFile(run.report()).value_or(""));
  EXPECT_EQ(Html(*read), ReadFile(run.page()).value_or(""));
}

TEST(Reports, SayThatNoOpCanGoOnlyIfThatWasTried) {
  Result result = BisectedResult();
  result.finished = true;
  EXPECT_THAT(Html(result), Not(HasSubstr("Without any one op")));
  result.minimal = true;
  EXPECT_THAT(Html(result), HasSubstr("Without any one op"));
}

}  // namespace
}  // namespace matchstick
