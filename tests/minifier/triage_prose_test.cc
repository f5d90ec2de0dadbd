// Reports as people write them: cut short, retold, or without any traceback.
#include "minifier/triage/advice.h"
#include "tests/logs.h"
#include "tests/pastes.h"

namespace matchstick {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Each place is "path:function" in the torch package.
std::string TorchFrames(const std::vector<std::string>& places) {
  std::string frames;
  for (const std::string& place : places)
    absl::StrAppend(&frames, "  File \"/env/torch/", absl::StrReplaceAll(place, {{":", "\", line 5, in "}}),
                    "\n    f()\n");
  return frames;
}

std::string Fenced(const std::string& text) { return absl::StrCat("\n```\n", text, "```\n"); }

constexpr const char* kTracebackStart =
    "Traceback (most recent call last):\n  File \"run.py\", line 2, in <module>\n    f()\n";

TEST(CutTracebacks, GetAStageOnlyFromAPartThatCallsNoLaterOne) {
  const std::vector<std::pair<std::string, Stage>> steps = {
      {"_dynamo/eval_frame.py:compile_wrapper", Stage::kUnknown},
      {"_dynamo/convert_frame.py:_compile", Stage::kUnknown},
      {"_dynamo/symbolic_convert.py:RETURN_VALUE", Stage::kUnknown},
      {"_dynamo/output_graph.py:call_user_compiler", Stage::kUnknown},
      {"_inductor/compile_fx.py:compile_fx", Stage::kUnknown},
      {"_functorch/aot_autograd.py:aot_module_simplified", Stage::kUnknown},
      {"_inductor/compile_fx.py:_compile_fx_inner", Stage::kInductor},
  };
  std::string text = kTracebackStart;
  for (const auto& [place, stage] : steps) {
    text += TorchFrames({place});
    EXPECT_EQ(OnlyOccurrence(text).failure().stage, stage) << place;
  }
  EXPECT_EQ(OnlyOccurrence(kTracebackStart + TorchFrames({"_dynamo/variables/torch.py:call_function"})).failure().stage,
            Stage::kDynamo);
}

TEST(CutTracebacks, AreNotTakenForRunTimeOrTheUsersForWantOfFrames) {
  EXPECT_THAT(Gists(TorchFrames({"_inductor/sizevars.py:size_hint"}) + "TypeError: no int\n"),
              ElementsAre("inductor | TypeError: no int | "));
  EXPECT_THAT(Gists(absl::StrCat(kTracebackStart, "  ...\nKeyError: 'mask'\n")),
              ElementsAre("unknown | KeyError: 'mask' | run.py:2"));
  EXPECT_THAT(
      Gists(kTracebackStart + TorchFrames({"_dynamo/convert_frame.py:_compile"}) + "[snip]\nKeyError: 'mask'\n"),
      ElementsAre("unknown | KeyError: 'mask' | run.py:2"));
}

TEST(CutTracebacks, YieldToTheMessageAndSayThatItIsAGuess) {
  const std::string report = "# It fails: AssertionError: Node relu_2 was invalid, but is output\n" +
                             Fenced(kTracebackStart + TorchFrames({"_dynamo/eval_frame.py:__call__"}));
  EXPECT_THAT(Gists(report), ElementsAre("aot | AssertionError: Node relu_2 was invalid, but is output | run.py:2"));
  EXPECT_TRUE(OnlyOccurrence(report).stage_guessed);
  EXPECT_FALSE(OnlyOccurrence("InductorError: KeyError: 3\n").stage_guessed);
}

TEST(CutTracebacks, TakeTheExceptionFromWhereverItIsLogged) {
  EXPECT_THAT(Gists("# Compiling\n" + Fenced("KeyError      Traceback (most recent call last)\nCell In[3], line 2\n")),
              ElementsAre("unknown | KeyError | Cell In[3]:2"));
  EXPECT_THAT(Gists("12:00 Step failed: CantSplit\n/env/torch/_inductor/ir.py:7 in fit\n❱ 7 split()\n"),
              ElementsAre("inductor | CantSplit | "));
  EXPECT_THAT(Gists(absl::StrCat("error: 'tt.dot' op has no such shape\n", kTracebackStart)),
              ElementsAre("inductor | CompilationError: 'tt.dot' op has no such shape | run.py:2"));
  EXPECT_THAT(Gists("backend='inductor' raised:\nOSError: no space\n"), ElementsAre("inductor | OSError: no space | "));
  EXPECT_THAT(
      Gists("# RuntimeError: Engine core initialization failed\n" + Fenced(TorchFrames({"_inductor/ir.py:fit"}))),
      ElementsAre(testing::StartsWith("inductor | ")));
}

TEST(Accounts, NameAnExceptionOrGiveAMessage) {
  EXPECT_THAT(Gists("# Compiling a big sum ends in CantSplit\n"), ElementsAre("inductor | CantSplit | "));
  EXPECT_THAT(Gists("# Trouble with cond\nUnder torch.compile I get an `UncapturedHigherOrderOpError`.\n"),
              ElementsAre("dynamo | UncapturedHigherOrderOpError | "));
  EXPECT_THAT(Gists("# My layer\nCompiled, it fails with:\n" + Fenced("the sizes do not add up\n")),
              ElementsAre("unknown | the sizes do not add up | "));
  EXPECT_THAT(Gists("# torch.compile of my layer\nThe last line is KeyError: 'mask'\n"),
              ElementsAre("unknown | KeyError: 'mask' | "));
  EXPECT_THAT(Gists("# Compiled attention (expected size 2==2, stride 5==1) on warm-up\n"),
              ElementsAre("runtime | expected size 2==2, stride 5==1 | "));
  EXPECT_THAT(Gists("# Compiling my layer\nIt fails with `the sizes do not add up`.\n"),
              ElementsAre("unknown | the sizes do not add up | "));
  EXPECT_THAT(
      Gists(Fenced("f()\n# torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n# OSError: full\n")),
      ElementsAre("inductor | OSError: full | "));
  EXPECT_THAT(Gists("# [dynamo] My layer: 'Gate' object has no attribute 'size'\n"),
              ElementsAre("unknown | 'Gate' object has no attribute 'size' | "));
  EXPECT_THAT(Gists("# Compiling gives an index error\n"), ElementsAre("unknown | IndexError | "));
  EXPECT_THAT(Gists("# Compiling my layer\nIt throws an IndexError.\n"), ElementsAre("unknown | IndexError | "));
  EXPECT_THAT(Gists("# torch.compile breaks my layer\n"), ElementsAre("unknown | torch.compile breaks my layer | "));
}

TEST(Accounts, TellOfFailuresThatPrintNothing) {
  for (const auto& [text, kind] : std::vector<std::pair<const char*, const char*>>{
           {"# Inductor gives incorrect gradients for pooling\n", "accuracy"},
           {"# Pooling\nThe compiled output differs from eager.\n", "accuracy"},
           {"# IndexError is not raised once compiled\n", "accuracy"},
           {"# torch.compile mismatch for pooling\n", "accuracy"},
           {"# Pooling in Inductor\nThere is a mismatch between eager and it.\n", "accuracy"},
           {"# Pooling\nIf I compile it, the results differ.\n", "accuracy"},
           {"# Inductor writes an invalid kernel for pooling\n", "error"},
           {"# Compiled code ignores my hook\n", "accuracy"},
           {"# Inductor and flip\n```\neager: [1, 2]\ncompiled: [2, 2]\n```\n", "accuracy"},
           {"# torch.compile segfaults on an empty batch\n", "crash"},
           {"# Dynamo hangs on a long list\n", "hang"},
           {"# OOM once the model is compiled\n", "oom"}}) {
    EXPECT_EQ(OnlyOccurrence(text).failure().check, CheckNamed(kind)) << text;
    EXPECT_EQ(OnlyOccurrence(text).failure().stage, Stage::kUnknown) << text;
  }
  const std::string report = "# Compiled pooling gives wrong values\n" +
                             Fenced("import torch\ntorch.compile(abs)(1)\n") +
                             Fenced(absl::StrCat(kTracebackStart, "AssertionError: they differ\n"));
  EXPECT_EQ(Gists(report).size(), 1);
  EXPECT_EQ(NextCommand(Triaged({report}), {0, 0}), "matchstick triage --run --accuracy paste");
}

TEST(Accounts, AreNotReadIntoDenialsWishesOrLogs) {
  for (const char* text :
       {"# A question on compiling\nThe compiled model never gives wrong results.\n",
        "# Inductor's new pass\nIf it gives a wrong result, write to us.\n",
        "# Improve the error message of torch.compile\n",
        "# Inductor and flip\n```\neager: 3 ms\ncompiled: 2 ms\n```\n", "# The loader gives wrong values\n",
        "torch.compile is on\nstep 1 loss nan\nretrying after ConnectionError: reset\n"}) {
    EXPECT_THAT(Gists(text), IsEmpty()) << text;
  }
  EXPECT_EQ(Gists("# torch.compile hangs, and then gives wrong results\n" + Fenced(kLoweringLog)), Gists(kLoweringLog));
}

TEST(Echoes, AParentThatSaysItsChildDiedIsOne) {
  EXPECT_EQ(Gists(absl::StrCat(kTracebackStart, "RuntimeError: Process 1 exited with error code 10 and exception:\n",
                               "torch._dynamo.exc.Unsupported: a generator\n"))
                .size(),
            1);
}

TEST(Echoes, OfOneMessageAreOneFailure) {
  EXPECT_THAT(Gists("I get `LoweringException: KeyError: this op has no kernel at all`.\n" +
                    Fenced("f()\n# LoweringException: KeyError: this op has\n# no kernel at all\n")),
              ElementsAre("inductor | KeyError: this op has no kernel at all | "));
  const Triage triage = Triaged({"torch._dynamo.exc.Unsupported: a generator cannot be resumed from inside a context\n",
                                 "torch._dynamo.exc.Unsupported: a generator cannot be resumed fr"});
  EXPECT_THAT(triage.groups.at(0).near, ElementsAre(triage.groups.at(1).key));
}

TEST(Lookalikes, StrideAssertionsAreToldApartByTheirOp) {
  const auto assertion = [](const char* sizes, const char* op) {
    return absl::StrCat("AssertionError: expected size ", sizes, " at dim=1\n", op, "\n");
  };
  const char* conv = "Error in op: torch.ops.aten.convolution.default";
  EXPECT_EQ(Tally(Triaged({assertion("3==3, stride 1==9", conv), assertion("5==5, stride 1==4", conv),
                           assertion("3==3, stride 1==9", "Error in op: torch.ops.mine.mix.default"),
                           assertion("3==3, stride 1==9", ""), assertion("8==8, stride 2==1", "")})),
            "5 reports, 5 failures in 4 groups");
}

TEST(Lookalikes, RecompileLimitsAreToldApartByFunctionAndGuard) {
  const auto warning = [](const std::string& function) {
    return WithMargin("W0301 10:11:12.123000 42 torch/_dynamo/convert_frame.py:9] [0/8] ",
                      absl::StrCat("torch._dynamo hit config.recompile_limit (8)\n   function: '", function,
                                   "' (/work/net.py:7)\n   last reason: 0/7: n == 7   # in f\nUser stack trace:\n",
                                   "  File \"/work/net.py\", line 9, in f\n    g(n)\nTo log all, use TORCH_LOGS")) +
           "\n";
  };
  const std::string raised = "torch._dynamo.exc.FailOnRecompileLimitHit: Hard failure\n";
  const Triage triage = Triaged({warning("encode"), warning("encode") + raised, warning("decode") + raised});
  EXPECT_EQ(Tally(triage), "3 reports, 3 failures in 2 groups");
  EXPECT_TRUE(triage.occurrence({0, 0}).swallowed);
  EXPECT_FALSE(triage.occurrence({1, 0}).swallowed);
  EXPECT_THAT(Gists(warning("encode")), ElementsAre(HasSubstr("the guard that fails: n == 7 | /work/net.py:7")));
  // Falling back to eager causes no later error.
  EXPECT_EQ(Triaged({absl::StrCat(warning("encode"), kTracebackStart, "OSError: disk full\n")}).groups.size(), 2);
}

}  // namespace
}  // namespace matchstick
