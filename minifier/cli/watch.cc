// Outlives a program that runs under REPRO_AFTER, however that ends, to clean up after it or to offer its launcher.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <limits>

#include "absl/strings/str_cat.h"
#include "minifier/capture/conclude.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/console.h"
#include "minifier/cli/open_run.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

void Offer(const RunFolder& folder, const std::string& standing) {
  Console().Say(absl::StrCat(standing, " To minify it:\n\n    python ", ShellWord(folder.launcher()), "\n"));
}

absl::Status CheckAndOffer(const RunFolder& folder, const Options& options) {
  Console().Say("checking that the captured case fails the same way (Ctrl-C skips this)");
  ASSIGN_OR_RETURN(const std::unique_ptr<Workbench> bench, Workbench::Open(folder, options));
  ASSIGN_OR_RETURN(const Workbench::Replay replay, bench->Reproduce(/*guess=*/false));
  if (!replay.step) {
    Console().Say(absl::StrCat(bench->Explain(replay), " The capture is in ", folder.path.string(), "."));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Capture capture, LoadCapture(folder));
  const auto road = capture.roads.begin() + static_cast<int64_t>(replay.road);
  road->attempts = replay.step->subject.attempts;
  std::rotate(capture.roads.begin(), road, road + 1);
  RETURN_IF_ERROR(SaveCapture(capture, folder, folder.data()));
  Offer(folder, absl::StrCat("it does, as ", capture.roads[0].road, " (", SizeText(capture.roads[0]), ")."));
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
  if (conclusion.eager_failure) Console().Say(NotTheCompilers(*conclusion.eager_failure));
  if (!conclusion.failure) {
    for (const std::string& caveat : conclusion.caveats) Console().Say(caveat);
    return 0;
  }
  if (conclusion.level == 1) return Minify(folder, options, {.reduce = false, .just_failed = true});
  Console().Say(Describe(*conclusion.failure));
  // Whoever stopped a program that hung does not want to wait as long again.
  const bool hung = conclusion.failure->kind == Failure::Kind::kHang;
  const absl::Status checked = hung ? absl::CancelledError("") : CheckAndOffer(folder, options);
  if (absl::IsCancelled(checked)) {
    Offer(folder, "the captured case has not been checked.");
    return 0;
  }
  RETURN_IF_ERROR(checked);
  return 0;
}

}  // namespace matchstick
