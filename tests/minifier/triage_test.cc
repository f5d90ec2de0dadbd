#include "minifier/triage/triage.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "minifier/capture/run_folder.h"
#include "minifier/checks/signature.h"
#include "minifier/report/report.h"
#include "minifier/triage/thread.h"
#include "tests/cases.h"
#include "tests/logs.h"
#include "tests/pastes.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST(Reading, FindsTheRootCauseTheOpAndTheUsersLine) {
  EXPECT_THAT(Gists(kLoweringLog), ElementsAre("inductor | KeyError: 'buf54' | /work/model.py:31"));
  const Occurrence occurrence = OnlyOccurrence(kLoweringLog);
  EXPECT_EQ(occurrence.failure().op, "aten.convolution.default");
  EXPECT_EQ(Label(occurrence.failure()), "module: inductor");
  EXPECT_FALSE(occurrence.cut);
}

TEST(Reading, GivesTheFingerprintThatATrialGives) {
  const Stack frames = {{"/a/torch/_inductor/graph.py", 7, "call_function"},
                        {"/a/torch/_inductor/ir.py", 9, "realize"}};
  const std::string message = "KeyError: 'buf2'\n  target: aten.convolution.default";
  const Outcome trial = {.ending = Outcome::Ending::kRaised,
                         .exceptions = {{"InductorError", "LoweringException: " + message, frames},
                                        {"LoweringException", message},
                                        {"KeyError", "'buf2'", frames}}};
  EXPECT_EQ(Fingerprint(OnlyOccurrence(kLoweringLog).failure()), Fingerprint(Classify(trial).value_or(Failure())));
}

TEST(Reading, TakesPastedFormsForTheCleanOne) {
  for (const std::string log : {kLoweringLog, kGraphBreakLog, kSegfaultLog}) {
    const std::vector<std::string> pastes = {
        absl::StrReplaceAll(log, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(log, {{"\n", "\n\n"}}),
        "\xEF\xBB\xBF" + log,
        absl::StrReplaceAll(log, {{"File ", "\x1B[1;35mFile\x1B[0m "}, {"Error", "\x1B[31mError\x1B[0m"}}),
        absl::StrReplaceAll(log, {{"\n    ", "\n"}, {"\n  ", "\n"}}),
        absl::StrCat("It fails:\n\n```python\n", log, "```\nAny ideas?\n"),
        WithMargin("> > ", log),
        WithMargin("2026-03-01T10:11:12.1234567Z ", log),
        WithMargin("test (3.11)\tRun the tests\t2026-03-01T10:11:12.1234567Z ", log),
        WithMargin("[rank3]: ", log),
        WithMargin("E0301 10:11:12.123000 4242 torch/_dynamo/convert_frame.py:99] [0/1] ", log),
    };
    for (const std::string& paste : pastes) {
      EXPECT_EQ(Gists(paste), Gists(log)) << paste;
      EXPECT_EQ(KeyOf(OnlyOccurrence(paste).identity), KeyOf(OnlyOccurrence(log).identity)) << paste;
    }
  }
}

TEST(Reading, SeparatesRanksThatPrintAtOnce) {
  const std::vector<std::string> first = absl::StrSplit(WithMargin("[rank0]: ", kLoweringLog), '\n');
  const std::vector<std::string> second = absl::StrSplit(WithMargin("[rank1]: ", kGraphBreakLog), '\n');
  std::string mixed;
  for (size_t i = 0; i < std::max(first.size(), second.size()); ++i) {
    absl::StrAppend(&mixed, i < first.size() ? first[i] : "", "\n", i < second.size() ? second[i] : "", "\n");
  }
  mixed += R"(Traceback (most recent call last):
  File "/env/site-packages/torch/distributed/run.py", line 9, in run
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
)";
  EXPECT_THAT(Gists(mixed), ElementsAre(Gists(kLoweringLog)[0], Gists(kGraphBreakLog)[0]));
}

TEST(Reading, SaysThatATracebackIsCut) {
  const std::string log = kLoweringLog;
  const Occurrence tail = OnlyOccurrence(log.substr(log.find("  File \"/env/site-packages/torch/_inductor/graph.py")));
  EXPECT_TRUE(tail.cut);
  EXPECT_EQ(KeyOf(tail.identity), KeyOf(OnlyOccurrence(log).identity));
  const std::string head = log.substr(0, log.find("torch._inductor.exc"));
  EXPECT_TRUE(OnlyOccurrence(head).cut);
  EXPECT_THAT(Gists(head), ElementsAre("inductor | (not in the report) | /work/model.py:31"));
}

TEST(Reading, ReadsTheCompilersExceptionsInProse) {
  EXPECT_THAT(Gists("It ends in `BackendCompilerFailed: backend='inductor' raised: KeyError: 3` for me.\n"),
              ElementsAre("inductor | KeyError: 3 | "));
  EXPECT_THAT(Gists("Help: BackendCompilerFailed: backend=‘aot_eager’ raised: KeyError: 3\n"),
              ElementsAre("aot | KeyError: 3 | "));
  EXPECT_THAT(Gists("All I see is “InductorError: OSError: no compiler”, and no more\n"),
              ElementsAre("inductor | OSError: no compiler | "));
  EXPECT_THAT(Gists("Step 2 raised RuntimeError: 'stale output of CUDAGraphs', as before.\n"),
              ElementsAre("runtime | RuntimeError: 'stale output of CUDAGraphs' | "));
}

TEST(Reading, TakesNoOtherExceptionInProseOrCodeForAFailure) {
  EXPECT_THAT(Gists("the download failed with ConnectionError: reset, and is tried again\n"), IsEmpty());
  EXPECT_THAT(Gists("except InductorError: pass\nprint(\"InductorError: \", error)\n"), IsEmpty());
  EXPECT_EQ(Gists(absl::StrCat("It dies with InductorError: KeyError: some buffer\n", kLoweringLog)),
            Gists(kLoweringLog));
}

TEST(Reading, CompletesACutTracebackFromTheTitle) {
  const std::string log = kLoweringLog;
  const std::string head = absl::StrCat("```\n", log.substr(0, log.find("torch._inductor.exc")), "```\n");
  EXPECT_THAT(Gists("[Bug]: KeyError: 'buf54'\n" + head),
              ElementsAre("inductor | KeyError: 'buf54' | /work/model.py:31"));
  EXPECT_TRUE(OnlyOccurrence("[Bug]: KeyError: 'buf54'\n" + head).cut);
  EXPECT_THAT(Gists("[Bug]: KeyError: 'mask'\nor with IndexError: too far\n" + head),
              ElementsAre("inductor | (not in the report) | /work/model.py:31"));
}

TEST(Reading, TakesTheStageFromTheWordsOnlyWhereFramesAreMissing) {
  const std::string guard = "GuardOnDataDependentSymNode: Could not guard on data-dependent expression u1 < 2\n";
  const std::string tuple = "TypeError: TupleVariable() has no length\n";
  EXPECT_EQ(OnlyOccurrence(guard).failure().stage, Stage::kDynamo);
  EXPECT_EQ(OnlyOccurrence(guard + "\nCaused by: (_inductor/ir.py:7 in fits)\n").failure().stage, Stage::kInductor);
  EXPECT_EQ(OnlyOccurrence("RuntimeError: aot_autograd cannot keep this view\n").failure().stage, Stage::kAot);
  EXPECT_EQ(OnlyOccurrence(tuple).failure().stage, Stage::kDynamo);
  EXPECT_EQ(
      OnlyOccurrence("Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n" + tuple).failure().stage,
      Stage::kUser);
}

TEST(Reading, KeepsAFailureThatIsLoggedAndThenOnlyNamed) {
  const std::string frames = "Traceback (most recent call last):\n  File \"/src/FOLDER/ir.py\", line 4, in fit\n";
  const std::string ends =
      "ValueError: (12345, 67890)\n\ntorch._inductor.exc.LoweringException: ValueError: (12345, 67890)\n";
  for (const char* folder : {"elsewhere", "torchinductor"}) {
    EXPECT_THAT(Gists(absl::StrReplaceAll(frames, {{"FOLDER", folder}}) + ends),
                ElementsAre("inductor | ValueError: (12345, 67890) | "));
  }
}

TEST(Reading, FollowsChainsAndGroups) {
  const std::string handler = R"(Traceback (most recent call last):
  File "/work/serve.py", line 8, in <module>
    start()
RuntimeError: the model did not load
)";
  EXPECT_EQ(Gists(absl::StrCat(kLoweringLog,
                               "\nThe above exception was the direct cause of the following exception:\n\n", handler)),
            std::vector<std::string>{"inductor | KeyError: 'buf54' | /work/serve.py:8"});
  const std::string group = absl::StrCat(
      "  + Exception Group Traceback (most recent call last):\n  |   File \"/work/all.py\", line 2, in <module>\n"
      "  | ExceptionGroup: both (2 sub-exceptions)\n  +-+---------------- 1 ----------------\n",
      WithMargin("    | ", kLoweringLog), "\n    +---------------- 2 ----------------\n",
      WithMargin("    | ", kGraphBreakLog), "\n    +------------------------------------\n");
  EXPECT_THAT(Gists(group), ElementsAre(Gists(kLoweringLog)[0], Gists(kGraphBreakLog)[0]));
}

TEST(Reading, ReadsPytestsLongAndShortForms) {
  const char* long_form = R"(____________________ test_step ____________________

    def test_step():
>       compiled(x)

tests/test_model.py:12: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _

    def partition(graph):
        if not graph:
            raise ValueError("only listed")
>       assert valid(node), "Node add_3 was invalid"
E       AssertionError: Node add_3 was invalid

/env/site-packages/torch/_functorch/partitioners.py:90: AssertionError
============== short test summary info ==============
FAILED tests/test_model.py::test_step - AssertionError: Node add_3 was ...
)";
  const char* short_form = R"(____________________ test_step ____________________
tests/test_model.py:12: in test_step
    compiled(x)
/env/site-packages/torch/_functorch/partitioners.py:90: in partition
    assert valid(node), "Node add_3 was invalid"
E   AssertionError: Node add_3 was invalid
)";
  EXPECT_THAT(Gists(long_form), ElementsAre("aot | AssertionError: Node add_3 was invalid | tests/test_model.py:12"));
  EXPECT_EQ(Gists(short_form), Gists(long_form));
  EXPECT_EQ(KeyOf(OnlyOccurrence(short_form).identity), KeyOf(OnlyOccurrence(long_form).identity));
  EXPECT_EQ(Label(OnlyOccurrence(long_form).failure()), "module: pt2-dispatcher");
}

TEST(Reading, ReadsIPython) {
  const char* log = R"(---------------------------------------------------------------------------
GuardOnDataDependentSymNode               Traceback (most recent call last)
Cell In[4], line 2
      1 fast = torch.compile(model)
----> 2 fast(x)

File /env/site-packages/torch/_dynamo/symbolic_convert.py:80, in Translator.step(self)
     79 try:
---> 80     self.dispatch(inst)

GuardOnDataDependentSymNode: Could not guard on data-dependent expression u0 > 4
)";
  EXPECT_THAT(Gists(log), ElementsAre("dynamo | GuardOnDataDependentSymNode: Could not guard on data-dependent "
                                      "expression u0 > 4 | Cell In[4]:2"));
  EXPECT_EQ(Label(OnlyOccurrence(log).failure()), "module: dynamic shapes");
}

TEST(Reading, ReadsCrashesFromTheThreadAtFault) {
  EXPECT_THAT(Gists(kSegfaultLog), ElementsAre("runtime | SIGSEGV: Segmentation fault | /work/train.py:40"));
  EXPECT_EQ(OnlyOccurrence(kSegfaultLog).failure().check, CheckNamed("crash"));
  EXPECT_EQ(OnlyOccurrence("run.sh: line 3:  412 Killed      python train.py\n").failure().check, CheckNamed("oom"));
  EXPECT_EQ(
      OnlyOccurrence("[node:41:0:41] Caught signal 8 (Floating point exception: integer divide)\n").failure().type,
      "SIGFPE");
}

TEST(Reading, ReadsNativeFramesAndCompilersErrors) {
  const Occurrence check =
      OnlyOccurrence(R"(torch._dynamo.exc.InternalTorchDynamoError: RuntimeError: sizes are symbolic
Exception raised from throw_symbolic at /src/c10/core/TensorImpl.cpp:298 (most recent call first):
frame #0: c10::Error::Error(c10::SourceLocation) + 0x57 (0x7f1 in /env/torch/lib/libc10.so)
frame #1: at::native::resize_output(at::Tensor const&) + 0x9 (0x7f2 in /env/torch/lib/libtorch_cpu.so)
)");
  EXPECT_THAT(check.native_frames,
              ElementsAre("throw_symbolic in TensorImpl.cpp:298", "at::native::resize_output in libtorch_cpu.so"));
  EXPECT_THAT(Gists(R"(torch._inductor.exc.InductorError: CppCompileError: C++ compile error

Command:
g++ /cache/c1.main.cpp -O3

Output:
/cache/c1.main.cpp:17:33: error: no match for 'operator!'
)"),
              ElementsAre("inductor | CppCompileError: no match for 'operator!' | "));
  EXPECT_THAT(Gists(R"(triton.compiler.errors.CompilationError: at 3:11:
def kernel(pointer):
    value = tl.load(pointer)
            ^
ValueError('cannot load this type')
)"),
              ElementsAre("inductor | CompilationError: ValueError('cannot load this type') | "));
}

TEST(Reading, TakesTheCauseOutOfAFailedFakeCall) {
  const char* log = R"(torch._dynamo.exc.TorchRuntimeError: Dynamo failed to run FX node with fake tensors: )"
                    R"(call_method view(*(FakeTensor(...),), **{}): got RuntimeError('sizes are symbolic\nframe #0'))";
  EXPECT_THAT(Gists(log), ElementsAre("dynamo | TorchRuntimeError: RuntimeError: sizes are symbolic | "));
  EXPECT_EQ(OnlyOccurrence(log).failure().op, "view");
}

TEST(Reading, TellsTheUsersOwnErrorFromTheCompilers) {
  EXPECT_THAT(Gists(R"(Traceback (most recent call last):
  File "/work/train.py", line 3, in <module>
  File "/env/site-packages/torch/_dynamo/config_utils.py", line 6, in __setattr__
AttributeError: no such setting
)"),
              ElementsAre("user | AttributeError: no such setting | /work/train.py:3"));
}

TEST(Reading, TellsASymptomFromItsCause) {
  const std::string margin = "W0301 10:11:12.123000 4242 torch/_dynamo/convert_frame.py:99] ";
  const Triage triage =
      Triaged({WithMargin(margin, absl::StrCat("WON'T CONVERT forward model.py line 3\n", kLoweringLog)) +
               R"(
Traceback (most recent call last):
  File "/work/test.py", line 9, in <module>
AssertionError: 0 graphs, not 1
)"});
  ASSERT_EQ(triage.reports[0].thread.occurrences.size(), 2);
  EXPECT_TRUE(triage.occurrence({0, 0}).swallowed);
  EXPECT_EQ(triage.occurrence({0, 1}).symptom_of, 0);
  EXPECT_EQ(triage.groups.size(), 1);
  EXPECT_THAT(NextCommand(triage, {0, 0}), HasSubstr("--suppressed"));
}

TEST(Reading, ReadsVersions) {
  const Report report = Pasted("PyTorch version: 2.9.0+cu128\nOS: Debian 12\nPython version: 3.12.1 (main)\n");
  EXPECT_THAT(report.thread.versions, ElementsAre(testing::Pair("os", "Debian 12"), testing::Pair("python", "3.12.1"),
                                                  testing::Pair("torch", "2.9.0+cu128")));
  EXPECT_EQ(NoteOn(report), "it shows no failure.");
}

TEST(Reading, ReadsGitHubsJson) {
  const std::string escaped = absl::StrReplaceAll(kLoweringLog, {{"\n", "\\r\\n"}, {"\"", "\\\""}});
  const std::string json = absl::StrCat(R"([{"number": 7, "title": "A", "body": "", "comments": [{"body": ")", escaped,
                                        R"("}]}, {"number": 9, "title": "B", "body": "It is slow."}])");
  for (const std::string& text : {json, "\xEF\xBB\xBF" + json}) {
    const std::vector<Report> reports = ReadReportText("issues.json", text, 0);
    ASSERT_EQ(reports.size(), 2);
    EXPECT_EQ(NameOf(reports[0]), "issues.json#7");
    EXPECT_EQ(RootCause(reports[0].thread.occurrences.at(0).failure()), "KeyError: 'buf54'");
    EXPECT_THAT(reports[1].thread.occurrences, IsEmpty());
  }
  EXPECT_THAT(Pasted(json.substr(0, json.size() - 9)).problem, HasSubstr("damaged JSON"));
  EXPECT_THAT(Pasted(R"([{"number": 7, "title": "A"}])").problem, HasSubstr("--json number,title,url,body,comments"));
}

using ReadingFiles = FolderTest;

TEST_F(ReadingFiles, GoesOnPastWhatItCannotRead) {
  ASSERT_TRUE(WriteFile(folder / "a.zip", std::string("PK\0\0", 4)).ok());
  ASSERT_TRUE(WriteFile(folder / "b.log", std::string(kMostLineBytes + 1, 'x')).ok());
  ASSERT_TRUE(WriteFile(folder / "c.log", std::string(1 << 17, '\n')).ok());
  std::filesystem::resize_file(folder / "c.log", kMostReportBytes + 1);
  ASSERT_TRUE(WriteFile(folder / "d.log", kLoweringLog).ok());
  const std::vector<Report> reports = ReadReports(folder, 0);
  ASSERT_EQ(reports.size(), 4);
  EXPECT_EQ(reports[0].status, Report::Status::kBinary);
  EXPECT_THAT(reports[1].problem, HasSubstr("a line of over 16 MiB"));
  EXPECT_THAT(reports[2].problem, HasSubstr("larger than 1.0 GiB"));
  EXPECT_EQ(reports[3].thread.occurrences.size(), 1);
  EXPECT_THAT(ReadReports(folder / "missing", 0).at(0).problem, HasSubstr("No such file"));
}

TEST_F(ReadingFiles, TakesARunThatHasNotEndedForOneReport) {
  const RunFolder run = {folder};
  for (const Path& file : {run.events(), run.state(), folder / "0a.bin"}) ASSERT_TRUE(WriteFile(file, "{}").ok());
  const std::vector<Report> reports = ReadReports(folder, 0);
  ASSERT_EQ(reports.size(), 1);
  EXPECT_THAT(reports[0].problem, HasSubstr("its run has not ended"));
}

TEST(Script, IsTakenOutOfItsQuotingAndProse) {
  const std::string script = "import os\nimport torch\n\n\ndef f(x):\n    return x + (\n1)\n\n\ntorch.compile(f)(1)\n";
  EXPECT_EQ(FindScript(absl::StrCat("Run this:\n```python\n", script, "```\nThanks")), script);
  EXPECT_EQ(FindScript(absl::StrCat("She wrote:\n", WithMargin("> ", script + "and it fails for me"))), script);
  EXPECT_EQ(FindScript("```\nimport torch\nprint(torch.ones(1))\n```\n"), "");
}

TEST(Grouping, SurvivesOtherPathsLinesAndNamesAndRanksByCount) {
  const std::string elsewhere = absl::StrReplaceAll(
      kLoweringLog, {{"/env/", "C:\\envs\\torch\\Lib\\"}, {"/work/", "/srv/"}, {"line ", "line 1"}, {"buf54", "buf7"}});
  const std::string other_op = absl::StrReplaceAll(kLoweringLog, {{"convolution", "addmm"}});
  const Triage triage = Triaged({kGraphBreakLog, kLoweringLog, elsewhere, other_op});
  EXPECT_EQ(Tally(triage), "4 reports, 4 failures in 3 groups");
  EXPECT_EQ(triage.groups[0].reports, 2);
  EXPECT_THAT(triage.groups[0].near, ElementsAre(KeyOf(OnlyOccurrence(other_op).identity)));
  EXPECT_THAT(triage.groups[1].near, IsEmpty());
}

TEST(Grouping, CountsAFailureOnceInAReportThatRepeatsIt) {
  EXPECT_EQ(OnlyOccurrence(absl::StrCat("KeyError: 'buf54'\n\n", kLoweringLog, kLoweringLog)).count, 2);
}

TEST(Grouping, TakesAReproAndItsLogForOneFailure) {
  const std::string repro = R"(```python
# A torch.compile failure, minified by Matchstick.
# torch 2.14.1, wrong result: output 0 differs
import torch
def forward(x):
    return x.flip(0)
# matchstick: {"failure":{"divergence":{"aspect":"gradients"},"kind":"accuracy","type":"AssertionError"},"format":1}
```
Traceback (most recent call last):
  File "repro.py", line 9, in <module>
)";
  for (const char* message : {"Tensor-likes are not close!", "storages are shared"}) {
    EXPECT_THAT(OnlyOccurrence(absl::StrCat(repro, "AssertionError: ", message)).identity.features,
                ElementsAre("flip"));
  }
  EXPECT_EQ(Gists(repro + "NameError: no such name").size(), 2);
}

TEST(Grouping, NamesAKnownFailure) {
  const Corpus corpus = {{{.folder = "known/lost_buffer", .identity = OnlyOccurrence(kLoweringLog).identity}}};
  const Triage triage = Triaged({kLoweringLog, kGraphBreakLog}, corpus);
  EXPECT_EQ(NextCommand(triage, {0, 0}), "matchstick corpus list lost_buffer");
  EXPECT_EQ(NextCommand(triage, {1, 0}), "matchstick run -- python /work/train.py");
}

TEST(TriageOutput, KeepsAReportsTextAsText) {
  const Triage triage = Triaged({absl::StrReplaceAll(
      kGraphBreakLog, {{"Data-dependent", "<script>\x1B]0;title\x07\xFF"}, {"/work/train.py", "/work/$(id) x.py"}})});
  EXPECT_THAT(TriageTable(triage, 200), AllOf(HasSubstr("]0;title"), Not(HasSubstr("\x1B"))));
  EXPECT_THAT(TriagePage(triage), AllOf(HasSubstr("&lt;script&gt;"), Not(HasSubstr("<script"))));
  EXPECT_THAT(TriageJson(triage), Not(HasSubstr("\xFF")));
  EXPECT_THAT(NextCommand(triage, {0, 0}), HasSubstr("python '/work/$(id) x.py'"));
}

}  // namespace
}  // namespace matchstick
