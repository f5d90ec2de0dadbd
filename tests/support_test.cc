#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/machine.h"
#include "support/programs.h"

namespace matchstick {
namespace {

TEST(Programs, GiveTheirOutputErrorsAndStatus) {
  const std::vector<ProgramResult> results =
      RunPrograms({{"sh", "-c", "printf '[%s]' \"$@\"; echo bad >&2; exit 3", "sh", "", "a \"b\""},
                   {"head", "-c", "1000000", "/dev/zero"}});
  EXPECT_TRUE(results[0].started && !results[0].succeeded);
  EXPECT_EQ(results[0].output, "[][a \"b\"]");
  EXPECT_EQ(results[0].errors, "bad\n");
  EXPECT_TRUE(results[1].succeeded);
  EXPECT_EQ(results[1].output.size(), 1000000);
}

TEST(Programs, SayWhyTheyDidNotStartAndLeaveNoChild) {
  const std::vector<ProgramResult> results = RunPrograms({{"no-such-program"}, {"/no/such/program"}, {"/dev/null"}});
  for (const ProgramResult& result : results) EXPECT_FALSE(result.started);
  EXPECT_EQ(results[0].errors, "No such file or directory");
  EXPECT_EQ(results[1].errors, "No such file or directory");
  EXPECT_EQ(results[2].errors, "Permission denied");
  EXPECT_LE(waitpid(-1, nullptr, WNOHANG), 0);
}

TEST(Programs, StartWithoutAForkAndLeaveOtherChildrenAndSignalsAlone) {
  static int forks = 0;
  pthread_atfork([] { ++forks; }, nullptr, nullptr);
  const sighandler_t handler = [](int /*signal*/) {};
  const sighandler_t before = std::signal(SIGCHLD, handler);
  const absl::StatusOr<pid_t> other =
      StartProgram({.words = {"sh", "-c", "exit $CODE"}, .environment = {{"CODE", "7"}}});
  ASSERT_TRUE(other.ok());
  EXPECT_THAT(RunPrograms({{"grep", "SigBlk", "/proc/self/status"}})[0].output, testing::HasSubstr("0000000000000000"));
  EXPECT_EQ(AwaitProgram(*other), W_EXITCODE(7, 0));
  EXPECT_EQ(std::signal(SIGCHLD, before), handler);
  EXPECT_EQ(forks, 0);
}

TEST(Programs, RunFromAProcessWhoseStreamsAreClosed) {
  const auto run = [] {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) close(stream);
    const ProgramResult result = RunPrograms({{"sh", "-c", "echo out; echo err >&2"}})[0];
    _exit(result.output == "out\n" && result.errors == "err\n" ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(CacheFolder, FollowsXdgAndThenHome) {
  const std::string before = GetEnv("XDG_CACHE_HOME");
  setenv("XDG_CACHE_HOME", "/somewhere", 1);
  EXPECT_EQ(CacheFolder(), "/somewhere/matchstick");
  setenv("XDG_CACHE_HOME", "", 1);
  EXPECT_THAT(CacheFolder().string(),
              testing::AllOf(testing::StartsWith("/"), testing::EndsWith("/.cache/matchstick")));
  setenv("XDG_CACHE_HOME", before.c_str(), 1);
}

TEST(Digest, NeverChanges) { EXPECT_EQ(Digest("matchstick"), "41fa30d49fba523fbe81c0bce362c9bd"); }

TEST(ReadJson, RefusesOnlyWhatNestsPastTheLimit) {
  const auto read = [](int depth) {
    return ReadJson(std::string(depth, '[') + R"("\"[{\\")" + std::string(depth, ']'),
                    [](const nlohmann::json& /*json*/) {});
  };
  EXPECT_TRUE(read(kMaxNesting).ok());
  for (const int depth : {kMaxNesting + 1, 100000}) EXPECT_EQ(read(depth).message(), "it nests deeper than 200 levels");
}

}  // namespace
}  // namespace matchstick
