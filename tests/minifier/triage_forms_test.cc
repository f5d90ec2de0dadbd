// A log gives the same result in each form that it may arrive in.
#include <zlib.h>

#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "minifier/report/report.h"
#include "minifier/triage/prefixes.h"
#include "minifier/triage/unpack.h"
#include "support/text.h"
#include "tests/cases.h"
#include "tests/logs.h"
#include "tests/pastes.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kTestBody = R"(
    def test_step():
        """Raises
        ValueError: only in a docstring
        """
>       compiled(x)

tests/test_model.py:12: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _

    def wrap(value):
>       return value.clone()
E       torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB

/env/site-packages/torch/_dynamo/variables/builder.py:90: OutOfMemoryError
)";

std::string TestLog() { return absl::StrCat("collected 1 item\n\n______ test_step ______\n", kTestBody); }

std::string WholeTriage(const std::string& text) { return TriageJson(Triaged({text})); }

// Each line stands behind one of the prefixes in turn, in which $0 is a number that grows.
std::string Behind(const std::vector<std::string>& prefixes, absl::string_view text) {
  std::string log;
  size_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    absl::StrAppend(&log, absl::Substitute(prefixes[number % prefixes.size()], 7 * number), line, "\n");
  }
  return log;
}

std::string JsonString(absl::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
}

TEST(Prefixes, AreLearntFromTheLines) {
  const std::vector<std::vector<std::string>> services = {
      {"2026-03-01T10:11:12.$0Z stderr F ", "2026-03-01T10:11:12.$0Z stdout F "},
      {"Jan 31 23:59:$0 node7 python[812]: ", "Feb 01 00:00:$0 node7 python[812]: "},
      {"2026-03-01 10:11:12,$0 - runner - INFO - ", "2026-03-01 10:11:12,$0 - jobs.child - ERROR - "},
      {"INFO:root:", "ERROR:root:"},
      {"$0.5s\t$0\t"},
      {"[$0] [INFO    ] ", "[$0] [WARNING ] "},
      {"trainer-1  | "},
      {"<job 7> says "},
      {"~~ a9f31c0$0 @ «east» :: ", "~~ 7be0d21$0 @ «east» :: "},
  };
  const std::string script = "import torch\ndef f(x):\n    return x\ntorch.compile(f)(1)\n";
  const std::string logged = WithMargin("W0301 10:11:12.123000 4242 torch/_dynamo/convert_frame.py:99] ", kLoweringLog);
  for (const std::string& log : {TestLog(), logged, std::string(kSegfaultLog), std::string("step 1\nstep 2\nKilled\n"),
                                 absl::StrCat("PyTorch version: 2.9.0\n", script, "\n", kGraphBreakLog)}) {
    ASSERT_EQ(Gists(log).size(), 1) << log;
    for (const std::vector<std::string>& prefixes : services) {
      EXPECT_EQ(WholeTriage(Behind(prefixes, log)), WholeTriage(log)) << Behind(prefixes, log);
      EXPECT_EQ(Pasted(Behind(prefixes, log)).thread.script, Pasted(log).thread.script) << prefixes[0];
    }
  }
}

TEST(Prefixes, MayBeNestedOrStandBeforeOnlyPartOfAText) {
  const std::string inner = absl::StrCat("starting\n", Behind({"runner($0): "}, TestLog()), "done\n");
  EXPECT_EQ(Gists(Behind({"10:11:$0 pod "}, inner)), Gists(TestLog()));
  EXPECT_EQ(Gists(Behind({"# "}, kLoweringLog)).at(0), Gists(kLoweringLog)[0]);
}

TEST(Prefixes, KeepProcessesApart) {
  const std::vector<std::string> first = absl::StrSplit(Behind({"[pod/a-x1/main] "}, kLoweringLog), '\n');
  const std::vector<std::string> second = absl::StrSplit(Behind({"[pod/a-y2/main] "}, kGraphBreakLog), '\n');
  std::string mixed;
  for (size_t i = 0; i < std::max(first.size(), second.size()); ++i)
    absl::StrAppend(&mixed, i < first.size() ? first[i] : "", "\n", i < second.size() ? second[i] : "", "\n");
  EXPECT_THAT(Gists(mixed), ElementsAre(Gists(kLoweringLog)[0], Gists(kGraphBreakLog)[0]));
}

TEST(Prefixes, AreNotSeenWhereLinesOnlyStartAlike) {
  for (const std::string text : {
           "try: f()\nexcept KeyError: g()\nexcept IndexError: g()\nexcept OSError: g()\n",
           "FAILED a.py::one - KeyError: 1\nFAILED a.py::two - KeyError: 2\nFAILED a.py::six - KeyError: 6\n",
           "a.py:1: in f\nb.py:2: UserWarning: it gave KeyError: 3\nc.py:4: in g\n",
           "[rank0]: one\n[rank0]: 10%| Traceback (most recent call last):\n[rank0]: two\n",
       }) {
    std::string after = text;
    RemovePrefixes(after);
    EXPECT_EQ(after, text);
  }
}

TEST(JsonRecords, GiveWhatWasPrinted) {
  std::string docker;
  std::string notebook;
  for (const absl::string_view line : absl::StrSplit(TestLog(), '\n')) {
    const size_t split = std::min<size_t>(line.size(), 30);
    if (split == 30) absl::StrAppend(&docker, R"({"log":)", JsonString(line.substr(0, split)), "}\n");
    absl::StrAppend(&docker, R"({"log":)", JsonString(absl::StrCat(line.substr(split == 30 ? split : 0), "\n")),
                    R"(,"stream":"stdout"})", "\n");
    absl::StrAppend(&notebook, notebook.empty() ? "[" : ",", R"({"time":1.5,"data":)",
                    JsonString(absl::StrCat(line, "\n")), "}\n");
  }
  EXPECT_EQ(WholeTriage(docker), WholeTriage(TestLog()));
  EXPECT_EQ(WholeTriage(notebook + "]"), WholeTriage(TestLog()));
  const std::string traceback = JsonString(kLoweringLog);
  EXPECT_EQ(Gists(absl::StrCat(R"({"message": "it failed", "exc_info": )", traceback, "}")), Gists(kLoweringLog));
  EXPECT_EQ(Gists(absl::StrCat(R"({"msg": "it failed", "error": {"stack": )", traceback, "}}")), Gists(kLoweringLog));
}

TEST(JunitReports, GiveTheGroupOfTheLog) {
  const std::string xml = absl::StrCat(
      R"(<?xml version="1.0"?><testsuites><testsuite><testcase name="test_step"><failure message="CUDA out of">)",
      Escaped(kTestBody), "</failure></testcase><testcase><skipped>", Escaped(kGraphBreakLog),
      "</skipped></testcase><testcase><error><![CDATA[", kLoweringLog,
      R"(]]></error></testcase><testcase><error type="CantSplit" message="3 into 2"/></testcase></testsuite></testsuites>)");
  EXPECT_THAT(Gists(xml),
              ElementsAre(Gists(TestLog())[0], Gists(kLoweringLog)[0], "inductor | CantSplit: 3 into 2 | "));
  EXPECT_EQ(KeyOf(Pasted(xml).thread.occurrences.at(0).identity), KeyOf(OnlyOccurrence(TestLog()).identity));
  EXPECT_THAT(Pasted(xml.substr(0, 300)).problem, HasSubstr("damaged XML"));
}

TEST(Utf16, IsReadInEitherByteOrder) {
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  for (const char c : absl::StrReplaceAll(TestLog(), {{"\n", "\r\n"}})) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  EXPECT_EQ(WholeTriage(little), WholeTriage(TestLog()));
  EXPECT_EQ(WholeTriage(big), WholeTriage(TestLog()));
  EXPECT_THAT(Pasted(little + "x").problem, HasSubstr(absl::StrCat("from byte ", little.size())));
}

using GzipFiles = FolderTest;

TEST_F(GzipFiles, AreReadUpToTheLimitAndOnlyIfWhole) {
  const Path path = folder / "log.gz";
  const std::string log = kLoweringLog + std::string(3 << 20, '\n');
  gzFile file = gzopen(path.c_str(), "wb1");
  gzwrite(file, log.data(), log.size());
  gzclose(file);
  EXPECT_TRUE(ReadUnpacked(path, log.size()).value_or("") == log);
  EXPECT_THAT(std::string(ReadUnpacked(path, 1 << 20).status().message()), HasSubstr("unpacks to more than 1 MiB"));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 20);
  EXPECT_THAT(ReadReports(path, 0).at(0).problem, HasSubstr("gzip, but cut short"));
}

std::string TraceRecord(const std::string& json, int frame, int compile, const std::string& payload = "") {
  return absl::StrCat("V0301 10:11:12.123000 42 torch/_dynamo/utils.py:9] {", json, R"(, "frame_id": )", frame,
                      R"(, "frame_compile_id": )", compile, "}\n",
                      payload.empty() ? "" : WithMargin("\t", payload) + "\n");
}

TEST(TorchTraces, ShowTheCompilesThatFailed) {
  const auto artifact = [](const std::string& name, int frame, const std::string& payload) {
    return TraceRecord(absl::StrCat(R"("artifact": {"name": ")", name, "\"}"), frame, 0, payload);
  };
  const std::string trace = absl::StrCat(
      TraceRecord(R"("str": ["/work/optim.py", 4])", 0, 0), artifact("dynamo_graph_break_reason", 0, kGraphBreakLog),
      artifact("dynamo_error", 0, kGraphBreakLog),
      TraceRecord(R"("compilation_metrics": {"fail_type": "Unsupported", "pytorch_version": "2.9.0"})", 0, 0),
      TraceRecord(R"("dynamo_start": {"stack": [{"line": 40, "name": "step", "filename": 4}]})", 1, 0),
      TraceRecord(R"("compilation_metrics": {"fail_type": "Unsupported", "recompile_reason": "1/7: n == 7  # here", )"
                  R"("fail_reason": "Dynamo recompile limit exceeded", "fail_user_frame_lineno": null})",
                  1, 8),
      artifact("fx_graph_runnable", 2, "os.environ['TORCH_TRACE'] = '/theirs'\nif x:\n    run_repro()"),
      artifact("dynamo_error", 2, kLoweringLog), "V0301 10:11:12.123000 42 torch/_dynamo/utils.py:9] {\"str\": [\"cu");
  EXPECT_THAT(Gists(trace),
              ElementsAre(AllOf(HasSubstr("the guard that fails: n == 7 |"), HasSubstr("/work/optim.py:40")),
                          Gists(kLoweringLog)[0]));
  const Report report = Pasted(trace);
  EXPECT_EQ(report.thread.script, "if x:\n    run_repro()\n");
  EXPECT_EQ(report.thread.versions.at("torch"), "2.9.0");
}

}  // namespace
}  // namespace matchstick
