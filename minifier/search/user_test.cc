#include "minifier/search/user_test.h"

#include <sys/wait.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "minifier/sandbox/process.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kShellCannotExecute = 126;
constexpr int kShellCannotFind = 127;

absl::StatusOr<TestAnswer> RunTestIn(const Path& folder, const std::string& command, const Job& job, const Stop& stop) {
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(WriteFile(folder / "repro.py", job.script));
  std::error_code error;
  std::filesystem::create_directory_symlink(std::filesystem::absolute(job.home) / "data", folder / "data", error);
  if (error) return CannotWrite(folder / "data", error);
  const bool placed = absl::StrContains(command, "$1") || absl::StrContains(command, "${1");
  const std::string line = absl::StrCat("exec </dev/null >&2; ", command, placed ? "" : R"( "$1")");
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> process,
                   Process::Start({.words = {"/bin/sh", "-c", line, "--test", folder / "repro.py"},
                                   .environment = {{"REPRO_AFTER", ""}, {"TORCHDYNAMO_REPRO_AFTER", ""}},
                                   .log = folder / "log"}));
  std::optional<int> status;
  for (const absl::Time deadline = absl::Now() + absl::Seconds(job.seconds + job.time_limit);
       !status && absl::Now() < deadline;) {
    status = process->Wait(absl::Milliseconds(100));
    RETURN_IF_ERROR(stop.Check());
  }
  if (!status) return TestAnswer{false, "it does not finish in time"};
  if (!WIFEXITED(*status)) return TestAnswer{false, absl::StrCat("it dies of signal ", WTERMSIG(*status))};
  const int code = WEXITSTATUS(*status);
  if (code == kShellCannotExecute || code == kShellCannotFind) {
    return absl::InvalidArgumentError(absl::StrCat("cannot run the command of --test (", LastLine(folder / "log"),
                                                   "). Check its path, and that it is executable."));
  }
  return TestAnswer{code == 0, absl::StrCat("it exits with status ", code, " (", LastLine(folder / "log"), ")")};
}

}  // namespace

UserTest ShellTest(const std::string& command, Runner& runner) {
  if (command.empty()) return {};
  return [command, &runner](const Job& job, const Stop& stop) {
    const Path folder = runner.NewFolder();
    absl::StatusOr<TestAnswer> answer = RunTestIn(folder, command, job, stop);
    RemoveTree(folder);
    return answer;
  };
}

}  // namespace matchstick
