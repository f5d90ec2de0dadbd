// From a report's snippet to the answer to it.
#include "minifier/report/report.h"
#include "minifier/triage/snippet.h"
#include "tests/logs.h"
#include "tests/pastes.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST(Snippets, AreGivenTheImportsThatTheyLack) {
  const MissingNames missing = FindMissingNames(R"(import torch.nn as nn
class Net(nn.Module):
    def forward(self, x: Tensor, *rest, time=1):  # np is not used
        a, (b, c) = x.split(1), [math.pi * i for i in rest]
        return F.relu(a, inplace=True) + time + len("os.sep")
with torch.no_grad() as mode:
    scale: float = (lambda y: y + b)(c)
)");
  EXPECT_THAT(missing.imports, ElementsAre("import math", "import torch", "import torch.nn.functional as F",
                                           "from torch import Tensor"));
  EXPECT_THAT(missing.unknown, IsEmpty());
  EXPECT_EQ(WithImports("from __future__ import annotations\nf()\n", {"import os"}),
            "from __future__ import annotations\nimport os\nf()\n");
}

TEST(Snippets, AreScriptsOnlyIfNothingElseIsMissing) {
  const std::string snippet = "def f(x):\n    return F.relu(x)\ntorch.compile(f)(torch.ones(2))\n";
  EXPECT_EQ(FindScript(absl::StrCat("```\npip install torch\n```\nthen\n```py\n", snippet, "```\n")), snippet);
  EXPECT_EQ(FindScript("```\nmodel = torch.compile(model)\n```\n"), "");
  EXPECT_EQ(FindScript("```\ntorch.compile(load_model())\n```\n"), "");
}

TEST(Snippets, AreMovedToTheCpu) {
  EXPECT_EQ(MovedToCpu("f(x.cuda(), device='cuda:1'); torch.cuda.synchronize()"),
            "f(x.cpu(), device='cpu'); torch.cpu.synchronize()");
}

// Adds an issue that tells of a wrong result, and the run folder that its script has led to.
void AddBisected(std::vector<Report>& reports, const std::string& op, const std::string& culprit) {
  Report issue = Pasted(absl::StrCat("# Compiled ", op, " gives wrong results\nPyTorch version: 2.8.0\n"));
  issue.url = absl::StrCat("https://github.com/some/project/issues/", reports.size());
  issue.runs = {
      {.ending = ScriptRun::Ending::kFails, .torch = "2.9.0", .summary = "wrong result", .report = reports.size() + 1}};
  Report folder = {.path = op, .progress = Report::Progress::kBisected};
  Failure failure = issue.thread.occurrences.at(0).failure();
  failure.stage = Stage::kInductor;
  folder.thread.occurrences = {{.identity = {failure, {op}}, .evidence = Occurrence::Evidence::kRepro}};
  folder.result = Result{.status = Result::Status::kVerified,
                         .repro = absl::StrCat("x.", op, "()  # ``` @someone\n"),
                         .bisection = Findings{.summary = "the culprit is " + culprit,
                                               .culprits = {{.name = culprit, .confirmed = true}},
                                               .workaround = Workaround{"config.off = True", "run this first"},
                                               .versions = {{"2.7.0", Verdict::kPasses}, {"2.9.0", Verdict::kSame}},
                                               .first_bad = "2.9.0"}};
  reports.insert(reports.end(), {issue, folder});
}

TEST(Culprits, JoinGroupsUnlessTheyAreBroad) {
  std::vector<Report> reports;
  AddBisected(reports, "flip", "pass:fold_views");
  AddBisected(reports, "roll", "pass:fold_views");
  AddBisected(reports, "amax", "codegen:vectorization");
  AddBisected(reports, "frexp", "codegen:vectorization");
  reports.push_back(Pasted("# Compiled sort gives wrong results\n"));
  const Triage triage = Gather(reports, {});
  EXPECT_EQ(Tally(triage), "9 reports, 9 failures in 4 groups");
  EXPECT_EQ(triage.groups[0].reports, 4);
  EXPECT_THAT(triage.groups[1].near, ElementsAre(triage.groups[2].key));
  EXPECT_EQ(triage.groups[3].reports, 1);
}

TEST(Replies, SayWhatWasFound) {
  std::vector<Report> reports;
  AddBisected(reports, "flip", "pass:fold_views");
  AddBisected(reports, "roll", "pass:fold_views");
  EXPECT_THAT(TriageReply(Gather(reports, {}), 2),
              AllOf(HasSubstr("This reproduces on PyTorch `2.9.0`"), HasSubstr("reported on `2.8.0`"),
                    HasSubstr("````python\nx.roll()"), HasSubstr("pass:fold_views"), HasSubstr("- `2.7.0` passes"),
                    HasSubstr("config.off = True"), HasSubstr("project/issues/0"), Not(HasSubstr("issues/2")),
                    HasSubstr("`module: inductor`, `module: correctness (silent)`, `module: regression`")));
}

TEST(Replies, ClaimNoMoreThanWasSeen) {
  std::vector<Report> reports;
  AddBisected(reports, "flip", "pass:fold_views");
  reports[0].thread = Pasted(kLoweringLog).thread;
  EXPECT_THAT(TriageReply(Gather(reports, {}), 0), HasSubstr("but not as the report says"));
  EXPECT_EQ(Gather(reports, {}).groups.size(), 2);

  reports[0].runs = {{.ending = ScriptRun::Ending::kPasses, .moved_to_cpu = true}};
  EXPECT_THAT(TriageReply(Gather(reports, {}), 0),
              AllOf(HasSubstr("shows no compiler failure"), HasSubstr("not tried on a real GPU"),
                    HasSubstr("needs reproduction"), Not(HasSubstr("#### Repro"))));
  reports[0].runs.clear();
  EXPECT_THAT(TriageReply(Gather(reports, {}), 0), HasSubstr("matchstick run -- python YOUR_SCRIPT.py"));
}

}  // namespace
}  // namespace matchstick
