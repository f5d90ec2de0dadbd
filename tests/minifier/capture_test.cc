#include <csignal>

#include "absl/strings/str_cat.h"
#include "minifier/capture/conclude.h"
#include "minifier/capture/digests.h"
#include "minifier/capture/state.h"
#include "minifier/cli/open_run.h"
#include "minifier/cli/options.h"
#include "minifier/cli/pytorch_minifier.h"
#include "minifier/emit/emit_script.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::HasSubstr;
using Phase = ProcessState::Phase;
using Ending = ProcessState::Ending;

// Two compiles of one function. The first took the scale as a constant, and the second takes it as an input.
constexpr const char* kEvents =
    R"({"format": 1, "event": "process", "after": "auto", "torch": "2.14"})"
    "\n"
    R"({"format": 1, "event": "graph", "id": 1, "frame": 1, "scalars": {"L['scale']": "0.25"}})"
    "\n"
    R"({"format": 1, "event": "call", "id": 2, "graph": 1})"
    "\n"
    R"({"format": 1, "event": "graph", "id": 3, "frame": 1, "case": {"graph": {"result": {"tuple": [{"node": "y"}]}, "nodes": [)"
    R"({"name": "scale", "kind": "input", "yields": "scalar", "symbols": ["s"], "origin": "L['scale']"},)"
    R"({"name": "y", "target": "torch.tensor", "args": [{"node": "scale"}]}]}}})"
    "\n"
    R"({"format": 1, "event": "call", "id": 4, "graph": 3, "call": {"values": {"scale": {"code": "6.0"}}}})"
    "\n";
constexpr const char* kRaised =
    R"({"format": 1, "event": "failure", "call": 4, "outcome": {"ending": "raised", "exceptions": [{"type": "KeyError"}]}})"
    "\n";

class CaptureTest : public FolderTest {
 protected:
  // The kind of failure that is concluded, or "".
  std::string Concluded(const std::string& more, const ProcessState& state, int timeout = 0) {
    EXPECT_TRUE(MakeFolder(run.path).ok());
    EXPECT_TRUE(WriteFile(run.events(), kEvents + more).ok());
    EXPECT_TRUE(WriteFile(run.state(), {reinterpret_cast<const char*>(&state), sizeof(state)}).ok());
    const std::optional<Failure> failure = Conclude(run, timeout).value().failure;
    return failure ? failure->check->name : "";
  }

  std::string LoadError(const std::string& text) {
    EXPECT_TRUE(MakeFolder(run.path).ok());
    EXPECT_TRUE(WriteFile(run.capture(), text).ok());
    return LoadCapture(run).status().ToString();
  }

  const RunFolder run = {folder / "run"};
};

TEST_F(CaptureTest, AProgramThatPassesLeavesNothing) {
  EXPECT_EQ(Concluded(kRaised, {.ending = Ending::kExit}), "");
  EXPECT_FALSE(Exists(run.path));
}

TEST_F(CaptureTest, OnlyTheCompilersFailuresCount) {
  const ProcessState failed = {.ending = Ending::kExit, .code = 1};
  EXPECT_EQ(Concluded("", failed), "");
  EXPECT_EQ(Concluded(absl::StrCat(kRaised, R"({"format": 1, "event": "fatal", "failure": -1})", "\n"), failed), "");
  EXPECT_EQ(Concluded("", {.ending = Ending::kSignal, .code = SIGSEGV}), "");
  EXPECT_EQ(Concluded("", {.phase = Phase::kRunning, .call = 4, .ending = Ending::kSignal, .code = SIGTERM}), "");
  EXPECT_EQ(Concluded(kRaised, failed), "error");
}

TEST_F(CaptureTest, ADeathInCompiledCodeNeedsNoLastWords) {
  EXPECT_EQ(Concluded("{\"cut", {.phase = Phase::kRunning, .call = 4, .ending = Ending::kSignal, .code = SIGFPE}),
            "crash");
  EXPECT_EQ(Concluded("", {.phase = Phase::kCompiling, .call = 4}), "oom");
  EXPECT_EQ(Concluded("", {.phase = Phase::kCompiling, .call = 4}, 20), "hang");
  EXPECT_EQ(LoadCapture(run)->variants.at(0).time_limit, 20);
  EXPECT_TRUE(Exists(run.launcher()));
}

TEST_F(CaptureTest, EarlierCallsAreOneOfTheVariants) {
  ASSERT_EQ(Concluded(kRaised, {.ending = Ending::kExit, .code = 1}), "error");
  const std::vector<Case> variants = LoadCapture(run)->variants;
  EXPECT_THAT(ScriptOf(variants.at(0)), HasSubstr("dynamic_sources = \"L['scale']\""));
  EXPECT_THAT(ScriptOf(variants.at(1)), HasSubstr("compiled(0.25)\ncompiled(6.0)\n"));
}

TEST_F(CaptureTest, ABadCaseIsRefusedWithTheCause) {
  EXPECT_THAT(LoadCapture(run).status().ToString(), HasSubstr("is missing"));
  EXPECT_THAT(LoadError(R"({"format": 1, "roa)"), HasSubstr("cut short"));
  EXPECT_THAT(LoadError(R"({"format": 7})"), HasSubstr("has format 7"));
  EXPECT_THAT(LoadError(R"({"format": 1, "roads": 3})"), HasSubstr("is damaged"));
  EXPECT_THAT(LoadError(std::string(100000, '[')), HasSubstr("nests deeper"));
  EXPECT_THAT(LoadError(R"({"format": 1, "roads": [{}], "caveats": [], "torch": ""})"), HasSubstr("has no calls"));
}

TEST_F(CaptureTest, OptionsMustBeConstants) {
  for (const char* value : {R"({"dict": ["a"]})", R"({"list": [{"subgraph": "g"}]})", R"({"node": "x"})"}) {
    EXPECT_THAT(LoadError(absl::StrCat(R"({"format": 1, "caveats": [], "torch": "", "roads": [{"calls": [{}], )",
                                       R"("options": [{"name": "mode", "value": )", value, "}]}]}")),
                HasSubstr("the option mode is not a constant"));
  }
}

TEST_F(CaptureTest, WhatIsPastTheLimitsIsRefused) {
  ASSERT_THAT(LoadError("{}"), HasSubstr("is damaged"));
  std::filesystem::resize_file(run.capture(), (1 << 30) + 1);
  EXPECT_THAT(LoadCapture(run).status().ToString(), HasSubstr("is too large: it is over 1 GiB"));
  Case subject;
  AddInput(subject, "x", {4}).sizes = {int64_t{1} << 62};
  EXPECT_THAT(VerifyCase(subject).ToString(), HasSubstr("the value of x is malformed"));
}

TEST_F(CaptureTest, PyTorchsOwnFilesAreToldFromOurs) {
  ASSERT_EQ(Concluded(kRaised, {}), "error");
  EXPECT_EQ(FindPyTorchFile(run.launcher()), std::nullopt);
  EXPECT_EQ(FindPyTorchFile(run.path), std::nullopt);
  const std::string main =
      "  from torch._dynamo.repro.after_aot import run_repro\n"
      "  run_repro(mod, load_args, accuracy=True, check_str='bad index')\n";
  ASSERT_TRUE(WriteFile(run.launcher(), main).ok());
  EXPECT_EQ(FindPyTorchFile(run.path), run.launcher());

  const Options options = ImportOptions(ParseOptions({"minify", "--backend", "-x"}).value(), run.launcher());
  EXPECT_THAT(options.inputs, testing::IsSupersetOf({"--accuracy", "--backend=-x"}));
  EXPECT_EQ(options.pytorch.check_text, "bad index");
  EXPECT_FALSE(ImportOptions(ParseOptions({"minify", "--no-accuracy"}).value(), run.launcher()).accuracy);
}

TEST(PyTorchFlags, ChangeTheCase) {
  Case subject = {.differentiated = {"y"}, .aspect = Aspect::kGradients};
  AddInput(subject, "x", {4}, {.kind = Fill::Kind::kRecorded, .blob = "ab"});
  AddOp(subject, "y", "torch.sin", {"x"});
  subject.calls[0].backward = true;
  const auto script = [&](const std::vector<std::string>& words) {
    ApplyFlags(ParseOptions(words).value().pytorch, "", subject);
    return ScriptOf(subject);
  };
  EXPECT_THAT(script({"minify", "--isolate", "--max-granularity=4"}), AllOf(HasSubstr("backward"), HasSubstr("load(")));
  EXPECT_THAT(script({"minify", "--only-fwd"}), AllOf(Not(HasSubstr("backward")), HasSubstr("assert_close")));
  EXPECT_THAT(script({"minify", "--no-accuracy"}), Not(HasSubstr("assert_close")));
  EXPECT_THAT(script({"minify", "--no-save-dir"}), Not(HasSubstr("load(")));
  EXPECT_THAT(script({"minify", "--autocast"}), HasSubstr(R"(with torch.autocast("cpu"):)"));
  EXPECT_THAT(script({"minify", "--no-autocast"}), Not(HasSubstr("autocast")));
  EXPECT_THAT(script({"minify", "--backend", "a\"b", "--tracing-mode", "symbolic"}),
              HasSubstr(R"(backend="a\"b", dynamic=True)"));
}

TEST_F(CaptureTest, DataMustBeWhole) {
  Case subject;
  AddInput(subject, "x", {4}, {.kind = Fill::Kind::kRecorded, .blob = "ab"});
  EXPECT_THAT(CheckData(subject, folder).ToString(), HasSubstr("ab.bin is missing"));
  ASSERT_TRUE(WriteFile(folder / "ab.bin", "short").ok());
  EXPECT_THAT(CheckData(subject, folder).ToString(), HasSubstr("ab.bin is cut short"));
}

TEST_F(CaptureTest, AFlippedByteInADataFileIsNoticed) {
  const std::string name = "ba7816bf8f01cfea414140de.bin";  // The start of the SHA-256 of "abc".
  const Path data = folder / "it's a\\folder\n";
  const auto check = [&](bool wanted) { return CheckDigests(data, [&](const std::string&) { return wanted; }); };
  EXPECT_EQ(check(true), absl::OkStatus());
  ASSERT_TRUE(MakeFolder(data).ok() && WriteFile(data / name, "abc").ok() && WriteFile(data / "own.bin", "").ok());
  EXPECT_EQ(check(true), absl::OkStatus());
  ASSERT_TRUE(WriteFile(data / name, "abb").ok());
  EXPECT_THAT(check(true).ToString(), HasSubstr(name + " is damaged"));
  EXPECT_EQ(check(false), absl::OkStatus());
}

TEST_F(CaptureTest, AnEarlierRunIsNeverClaimedOrShared) {
  ASSERT_EQ(Concluded(kRaised, {}), "error");
  EXPECT_THAT(ClaimFolder(run.path).ToString(), HasSubstr("never overwritten"));
  EXPECT_THAT(ClaimFolder(run.capture() / "below_a_file").ToString(), HasSubstr("Choose a folder"));
  const auto lock = FolderLock::Acquire(run.path);
  EXPECT_THAT(FolderLock::Acquire(run.path).status().ToString(), HasSubstr("another process"));
}

TEST(Options, LeaveTheProgramsOwnAlone) {
  const Options options =
      ParseOptions({"run", "--memory-limit", "1.5GiB", "--jobs=2", "--", "python", "--help"}).value();
  EXPECT_EQ(options.command, "run");
  EXPECT_THAT(options.inputs, testing::ElementsAre("python", "--help"));
  EXPECT_EQ(options.memory_limit, int64_t{3} << 29);
  EXPECT_EQ(options.jobs, 2);
}

TEST(Options, NameWhatIsWrong) {
  const auto error = [](const std::vector<std::string>& words) { return ParseOptions(words).status().ToString(); };
  EXPECT_THAT(error({"run", "--jobs", "0"}), HasSubstr("--jobs must be above 0"));
  EXPECT_THAT(error({"run", "--memory-limit", "6"}), HasSubstr("such as 6G"));
  EXPECT_THAT(error({"run", "--after", "inductor"}), HasSubstr("auto, dynamo or aot"));
  EXPECT_THAT(error({"run", "python", "train.py", "--lr", "1"}), HasSubstr("put `--` before"));
  EXPECT_THAT(error({"minify", "--strict-accuracy", "--no-accuracy"}), HasSubstr("conflict"));
  EXPECT_THAT(error({"minify", "--tracing-mode", "lazy"}), HasSubstr("real, fake or symbolic"));
  EXPECT_THAT(error({"minify", "--save-dir", "/no/such"}), HasSubstr("use --no-save-dir"));
  EXPECT_THAT(error({"minify", "--test", "true", "--bisect"}), HasSubstr("cannot go by --test"));
}

}  // namespace
}  // namespace matchstick
