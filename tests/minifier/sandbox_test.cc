#include "minifier/sandbox/sandbox.h"

#include <sys/wait.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "minifier/search/user_test.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::HasSubstr;

// Fresh workers import no torch, so these scripts start at once.
class SandboxTest : public FolderTest {
 protected:
  Outcome Run(const std::string& script, double seconds = 60) {
    Sandbox sandbox({.python = MATCHSTICK_TEST_PYTHON}, folder / "scratch", observer);
    const auto outcome = sandbox.RunFresh({.script = script, .seconds = seconds, .memory_bytes = 200 << 20}, Stop());
    EXPECT_EQ(outcome.status(), absl::OkStatus());
    return outcome.value_or(Outcome());
  }

  // Leaves a process in a group of its own, whose parent has gone, and notes its id.
  std::string Daemon() const {
    return absl::StrCat(
        "import os, time\nnote = '", folder.string(), "/pid'\n",
        "if os.fork() == 0:\n  os.setsid()\n  if os.fork() == 0:\n",
        "    open(note + '~', 'w').write(str(os.getpid()))\n    os.rename(note + '~', note)\n    time.sleep(600)\n",
        "  os._exit(0)\nwhile not os.path.exists(note): time.sleep(0.01)\n");
  }

  bool DaemonLives() const { return Exists("/proc/" + ReadFile(folder / "pid").value()); }
};

TEST_F(SandboxTest, ReportsEachEnding) {
  EXPECT_EQ(Run("print('fine')").output, "fine\n");
  EXPECT_EQ(Run("raise KeyError('\\udc80')").exceptions.at(0).type, "KeyError");
  EXPECT_EQ(Run("import os; os._exit(7)").code, 7);
  EXPECT_EQ(Run("while True: pass", 0.3).ending, Outcome::Ending::kTimedOut);
  EXPECT_EQ(Run("x = bytearray(1 << 30)").exceptions.at(0).type, "MemoryError");
  EXPECT_EQ(Run("input()").exceptions.at(0).type, "EOFError");
}

TEST_F(SandboxTest, AReproGetsNoCompilerSettingFromTheShell) {
  const std::vector<const char*> names = {"TORCHINDUCTOR_CPP_DYNAMIC_THREADS", "TRITON_SOME_PATH"};
  for (const char* name : names) setenv(name, "1", 1);
  EXPECT_EQ(
      Run("import os; print(os.getenv('TORCHINDUCTOR_CPP_DYNAMIC_THREADS'), os.getenv('TRITON_SOME_PATH'))").output,
      "None 1\n");
  for (const char* name : names) unsetenv(name);
}

TEST_F(SandboxTest, ImportsAheadOnlyForSettingsThatThoseImportsDoNotRead) {
  const auto imported = [&](const std::string& setting) {
    Sandbox sandbox({.python = MATCHSTICK_TEST_PYTHON}, folder / "scratch", observer);
    EXPECT_TRUE(sandbox.PrepareFresh().ok());
    const Job job = {.script = "import sys; print('torch' in sys.modules)",
                     .seconds = 600,
                     .memory_bytes = int64_t{8} << 30,
                     .ours_alone = true,
                     .settings = {setting}};
    return sandbox.RunFresh(job, Stop())->output;
  };
  EXPECT_THAT(imported("torch._inductor.config.cpp.simdlen"), testing::EndsWith("True\n"));
  EXPECT_THAT(imported("torch._inductor.config.post_grad_fusion_options"), testing::EndsWith("False\n"));
}

TEST_F(SandboxTest, ACrashHasItsStackAndNoCoreFile) {
  const Outcome outcome =
      Run("import ctypes, resource\nassert resource.getrlimit(resource.RLIMIT_CORE)[0] == 0\n"
          "def kernel(): ctypes.string_at(0)\nkernel()");
  EXPECT_EQ(std::pair(outcome.ending, outcome.code), std::pair(Outcome::Ending::kSignal, SIGSEGV));
  EXPECT_THAT(outcome.stacks.at(0), testing::Contains(testing::Field(&Frame::function, "kernel")));
}

TEST_F(SandboxTest, AFloodKeepsOnlyItsEnd) {
  const Outcome outcome = Run("while True: print('x' * 100000)", 0.5);
  EXPECT_EQ(outcome.ending, Outcome::Ending::kTimedOut);
  EXPECT_EQ(outcome.output.size(), 4096);
}

TEST_F(SandboxTest, NothingOutlivesItsJob) {
  EXPECT_EQ(Run(Daemon()).ending, Outcome::Ending::kFinished);
  EXPECT_FALSE(DaemonLives());
  EXPECT_FALSE(Exists(folder / "scratch"));
}

TEST_F(SandboxTest, KillingTheWorkerCostsOneOutcome) {
  EXPECT_EQ(Run(Daemon() + "os.kill(os.getppid(), 9)\ntime.sleep(600)").ending, Outcome::Ending::kLost);
  EXPECT_FALSE(DaemonLives());
}

TEST_F(SandboxTest, AJobThatIsKilledFromOutsideIsRunAgain) {
  for (const std::string victim : {"os.getpid(), 9", "os.getpid(), 15", "os.getppid(), 9"}) {
    RemoveTree(folder / "once");
    const Outcome outcome = Run(absl::StrCat("import os, time\nonce = '", folder.string(), "/once'\n",
                                             "if not os.path.exists(once):\n  os.mkdir(once)\n  os.kill(", victim,
                                             ")\n  time.sleep(600)\nprint('second')"));
    EXPECT_EQ(outcome.output, "second\n") << victim;
  }
  EXPECT_EQ(Run("import os; os.kill(os.getpid(), 9)").code, SIGKILL);
}

TEST_F(SandboxTest, AJobThatIsKilledTwiceIsRunAgain) {
  const Outcome outcome = Run(absl::StrCat("import os\nos.chdir('", folder.string(), "')\nfor name in 'ab':\n",
                                           "  if not os.path.exists(name):\n    os.mkdir(name)\n",
                                           "    os.kill(os.getpid(), 9)\nprint('third')"));
  EXPECT_EQ(outcome.output, "third\n");
}

TEST_F(SandboxTest, ALostWorkerDoesNotConfirmAKill) {
  const Outcome outcome = Run(absl::StrCat("import os, time\nos.chdir('", folder.string(), "')\n",
                                           "for name, victim in ('worker', os.getppid()), ('trial', os.getpid()):\n",
                                           "  if not os.path.exists(name):\n    os.mkdir(name)\n",
                                           "    os.kill(victim, 9)\n    time.sleep(600)\nprint('third')"));
  EXPECT_EQ(outcome.output, "third\n");
}

// One test, since a zygote takes seconds to start.
TEST_F(SandboxTest, WarmWorkersAreForksOfOneZygoteAndEndAlone) {
  Sandbox sandbox({.python = MATCHSTICK_TEST_PYTHON, .uses_inductor = false}, folder / "scratch", observer);
  const auto run = [&](const std::string& script, const std::function<bool()>& unwanted = {}) {
    return sandbox.Run({.script = script, .seconds = 600, .memory_bytes = 1 << 30, .unwanted = unwanted}, Stop());
  };
  const std::string print_worker = "import os; print(os.getppid())";
  const std::string print_zygote = "import os; print(id(os), os.getsid(0))";
  const std::string worker = run(print_worker).value().output;
  const std::string zygote = run(print_zygote).value().output;

  EXPECT_TRUE(absl::IsAborted(run(Daemon() + "time.sleep(600)", [&] { return Exists(folder / "pid"); }).status()));
  EXPECT_FALSE(DaemonLives());
  EXPECT_EQ(run(print_worker).value().output, worker);

  RemoveTree(folder / "pid");
  EXPECT_EQ(run(Daemon() + "os.kill(os.getppid(), 9)\ntime.sleep(600)").value().ending, Outcome::Ending::kLost);
  EXPECT_FALSE(DaemonLives());
  EXPECT_NE(run(print_worker).value().output, worker);
  EXPECT_EQ(run(print_zygote).value().output, zygote);
}

TEST_F(SandboxTest, OnlyOurOwnScriptsFindTorchImported) {
  Sandbox sandbox({.python = MATCHSTICK_TEST_PYTHON, .uses_inductor = false}, folder / "scratch", observer);
  ASSERT_EQ(sandbox.PrepareFresh(), absl::OkStatus());
  Job job = {.script = "import sys; print('torch' in sys.modules)", .seconds = 600, .memory_bytes = 1 << 30};
  EXPECT_EQ(sandbox.RunFresh(job, Stop()).value().output, "False\n");
  job.mode = Job::Mode::kEager;
  job.ours_alone = true;
  EXPECT_THAT(sandbox.RunFresh(job, Stop()).value().output, testing::EndsWith("True\n"));
}

// Its workers greet, and then answer each line with the value of a variable.
class PoolTest : public FolderTest {
 protected:
  static constexpr const char* kAwkward = "it's $(false) \"odd\" \\";

  WorkerPool Pool(const std::vector<std::string>& hosts) {
    return {[this]() -> absl::StatusOr<Command> {
              return Command{.words = {"sh", "-c", R"(echo a banner; echo {}; while read x; do printenv WORD; done)"},
                             .environment = {{"WORD", kAwkward}, {"ABSENT", ""}},
                             .folder = folder,
                             .log = folder / absl::StrCat(++started, ".log")};
            },
            hosts, observer};
  }

  int started = 0;
};

TEST_F(PoolTest, AHostThatIsQueuedOrBrokenHoldsNothingUp) {
  WorkerPool pool = Pool({"sh -c 'exec sleep 600'", "false", "env -i"});
  ASSERT_EQ(pool.Prepare(3), absl::OkStatus());
  const std::unique_ptr<Worker> worker = pool.Take(Stop()).value();
  EXPECT_EQ(worker->host, 2);
  worker->process->WriteLine("");
  EXPECT_EQ(worker->process->ReadLine(absl::Minutes(1)).value(), kAwkward);
}

TEST_F(PoolTest, ALostWorkerIsReplaced) {
  WorkerPool pool = Pool({"env"});
  for (int round = 1; round <= 5; ++round) {
    std::unique_ptr<Worker> worker = pool.Take(Stop()).value();
    EXPECT_EQ(started, round);
    worker->process.reset();
    pool.Return(std::move(worker));
  }
}

TEST_F(PoolTest, SaysWhyNoHostWorks) {
  WorkerPool pool = Pool({"sh -c 'echo no route >&2'"});
  EXPECT_THAT(pool.Take(Stop()).status().ToString(), HasSubstr("`: no route. It must run"));
  EXPECT_EQ(started, 3);
}

TEST_F(SandboxTest, TheUsersTestGetsTheScriptAndItsData) {
  Sandbox sandbox({}, folder / "it's scratch", observer);
  ASSERT_TRUE(MakeFolder(folder / "data").ok() && WriteFile(folder / "data/a.bin", "").ok());
  const Stop stop;
  const auto ask = [&](const std::string& command, double seconds = 60) {
    return ShellTest(command, sandbox)({.script = "x.sinh()\n", .seconds = seconds, .home = folder}, stop);
  };
  EXPECT_TRUE(ask("grep -q sinh")->accepts);
  EXPECT_TRUE(ask(R"sh(test -e "$(dirname "$1")/data/a.bin")sh")->accepts);
  EXPECT_EQ(ask("grep -c cosh")->why_not, "it exits with status 1 (0)");
  EXPECT_EQ(ask("sleep 600 #", 0.1)->why_not, "it does not finish in time");
  EXPECT_THAT(ask("./missing").status().ToString(), HasSubstr("cannot run the command of --test"));
}

TEST_F(SandboxTest, NothingOutlivesAKilledEngine) {
  const pid_t engine = fork();
  if (engine == 0) {
    Run(Daemon() + "time.sleep(600)");
    _exit(0);
  }
  const auto await = [](const auto& done) {
    for (int i = 0; i < 6000 && !done(); ++i) absl::SleepFor(absl::Milliseconds(10));
    return done();
  };
  EXPECT_TRUE(await([&] { return Exists(folder / "pid"); }));
  kill(engine, SIGKILL);
  waitpid(engine, nullptr, 0);
  EXPECT_TRUE(await([&] { return !DaemonLives(); }));
}

TEST_F(SandboxTest, AFullDiskIsNotAVerdict) {
  Sandbox sandbox({.python = MATCHSTICK_TEST_PYTHON}, folder / "scratch", observer);
  const Job job = {.script = "open('/dev/full', 'wb', 0).write(b'x')", .seconds = 60, .memory_bytes = 200 << 20};
  EXPECT_THAT(sandbox.RunFresh(job, Stop()).status().ToString(), HasSubstr("Free some space"));
}

TEST_F(SandboxTest, SaysWhenThereIsNoInterpreter) {
  Sandbox sandbox({.python = "/no/python"}, folder / "scratch", observer);
  EXPECT_THAT(sandbox.Run({}, Stop()).status().ToString(),
              HasSubstr("cannot start a worker in /no/python: /no/python"));
}

}  // namespace
}  // namespace matchstick
