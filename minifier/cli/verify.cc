// Checks a repro.py against the failure that it records.
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/capture/digests.h"
#include "minifier/cli/commands.h"
#include "minifier/pipeline/verification.h"

namespace matchstick {

absl::StatusOr<int> VerifyCommand(const Options& options) {
  constexpr int kGitBisectSkip = 125;
  const RunFolder given = {options.inputs[0]};
  const Path path = Exists(given.repro()) ? given.repro() : given.path;
  Job job = FreshJob(options);
  ASSIGN_OR_RETURN(job.script, ReadFile(path));
  ASSIGN_OR_RETURN(const ReproRecord record, ReadRecord(job.script, path));
  if (record.failure.type == kAcceptedByTest && options.test.empty()) {
    return absl::InvalidArgumentError(path.string() + " was minified with --test. Give the same one here.");
  }
  RETURN_IF_ERROR(CheckSimulable(options, record.failure));
  job.home = std::filesystem::absolute(path).parent_path();
  RETURN_IF_ERROR(CheckDigests(RunFolder{job.home}.data(),
                               [&](const std::string& blob) { return absl::StrContains(job.script, blob); }));

  std::error_code no_folder;
  // Other hosts do not see this one's temporary files.
  const std::vector<std::string> hosts = Hosts(options);
  Sandbox sandbox({.python = Python(), .hosts = hosts},
                  (hosts.empty() ? std::filesystem::temp_directory_path(no_folder) : job.home) /
                      absl::StrCat("matchstick_", getpid()),
                  Console());
  if (const std::vector<std::string> ignored = ShellSettings(); !ignored.empty()) {
    Console().Say("a repro must fail by itself, so it does not get your shell's " + absl::StrJoin(ignored, ", "));
  }
  const Stop stop;
  const int jobs = options.jobs > 0 ? options.jobs : AvailableCores();
  ASSIGN_OR_RETURN(const Verification verification,
                   Verify(sandbox, job, record, jobs, stop, ShellTest(options.test, sandbox)));
  if (verification.lacks_gpu && record.failure.compiling && options.simulated_gpu.empty())
    Console().Say("it fails while compiling, so --simulate-gpu sm_90 would do in place of a GPU");
  const int to_git = verification.verified() ? 1 : verification.verdict == Verdict::kPasses ? 0 : kGitBisectSkip;
  const int status = verification.verified() ? 0 : 1;
  return Console().Finish(options.git_bisect ? to_git : status, absl::StrCat(path.string(), " ", verification.finding(),
                                                                             OnSimulatedGpu(options.simulated_gpu)));
}

}  // namespace matchstick
