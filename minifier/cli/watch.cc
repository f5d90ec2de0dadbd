// Outlives a program that runs under REPRO_AFTER, however that ends, to clean up after it or to offer its launcher.
#include <algorithm>
#include <csignal>
#include <iostream>
#include <limits>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/pipeline/phases.h"
#include "support/machine.h"

namespace matchstick {
namespace {

void Offer(const RunFolder& folder, const std::string& standing) {
  Console().Say(absl::StrCat(standing, " To minify it:\n\n    python ", ShellWord(folder.launcher()), "\n"));
}

absl::Status CheckAndOffer(const RunFolder& folder, const Options& options) {
  Console().Say("checking that the captured case fails the same way (Ctrl-C skips this)");
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenRun> run, OpenRun::Open(folder, options));
  ASSIGN_OR_RETURN(const Replay replay, Reproduce(run->task(), /*guess=*/false, Stop()));
  if (!replay.start) {
    Console().Say(absl::StrCat(ExplainNoReplay(run->task(), replay), " The capture is in ", folder.path.string(), "."));
    return absl::OkStatus();
  }
  // The variant that failed goes first.
  const Case& failing = replay.start->step.subject;
  ASSIGN_OR_RETURN(Capture capture, LoadCapture(folder));
  std::stable_partition(capture.variants.begin(), capture.variants.end(),
                        [&](const Case& subject) { return subject.variant == failing.variant; });
  capture.variants[0].attempts = failing.attempts;
  RETURN_IF_ERROR(SaveCapture(capture, folder, folder.data()));
  Offer(folder, absl::StrCat("it does, as ", failing.variant.label, " (", SizeText(failing), ")."));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> WatchCommand(const Options& options) {
  // The program holds the other end of stdin, and closes it or dies.
  for (const int signal : {SIGHUP, SIGQUIT}) std::signal(signal, SIG_IGN);
  {
    // Keeps `matchstick minify` from concluding a capture that is still being written.
    const absl::StatusOr<FolderLock> lock = FolderLock::Acquire(options.inputs[0]);
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  }
  if (!Exists(RunFolder{options.inputs[0]}.events())) return 0;  // The program could not write, and has said so.
  std::error_code error;
  const Path here = std::filesystem::proximate(options.inputs[0], error);
  const RunFolder folder = {error ? Path(options.inputs[0]) : here};
  ASSIGN_OR_RETURN(const Conclusion conclusion, Conclude(folder));
  std::filesystem::remove(folder.path.parent_path(), error);

  if (!conclusion.graph_launchers.empty()) {
    Console().Say(absl::StrCat("wrote ", Count(std::ssize(conclusion.graph_launchers), "launcher"),
                               ", one a graph, in ", folder.path.string()));
  }
  if (conclusion.eager_failure)
    Console().Say(NotTheCompilers(*conclusion.eager_failure, conclusion.compiled_type, /*may_rerun=*/false));
  if (!conclusion.failure) {
    const Asked asked = {.accuracy = conclusion.level == 4, .non_finite = GetEnv("REPRO_NON_FINITE") == "1"};
    if ((asked.accuracy || asked.non_finite) && conclusion.coverage.graphs > 0)
      Console().Say("no compiler failure was found." + DescribeCoverage(conclusion.coverage, asked));
    return 0;
  }
  if (conclusion.level == 1) return MinifyFolder(folder, options, conclusion);
  Console().Say(Describe(*conclusion.failure));
  // Whoever stopped a program that hung does not want to wait as long again.
  const absl::Status checked = conclusion.waits ? absl::CancelledError("") : CheckAndOffer(folder, options);
  if (!checked.ok() && !absl::IsCancelled(checked)) return checked;
  if (!checked.ok()) Offer(folder, "the captured case has not been checked.");
  return 0;
}

}  // namespace matchstick
