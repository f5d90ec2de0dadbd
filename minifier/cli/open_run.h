// What the commands that work on a run folder share: its lock, its case, its journal, and an oracle on warm workers.
#ifndef MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_
#define MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_

#include <memory>
#include <optional>
#include <string>

#include "minifier/capture/run_folder.h"
#include "minifier/cli/options.h"
#include "minifier/search/search.h"
#include "minifier/search/trial_oracle.h"
#include "support/text.h"

namespace matchstick {

inline constexpr int kDefaultTimeout = 3600;

// The interpreter that this command was installed for.
std::string Python();
// "3 ops", "12 lines".
std::string SizeText(const Case& subject);
// The folder that `input` is, or that it is the launcher or case of. A capture that was cut off is concluded first.
absl::StatusOr<RunFolder> FindRunFolder(const Path& input);
// Fails if `folder` holds an earlier run, and creates it otherwise.
absl::Status ClaimFolder(const Path& folder);
// The input's run folder, or with --out a copy of its capture there.
absl::StatusOr<RunFolder> OutputFolderFor(const Options& options);
// A name that no other run has, in matchstick_debug/, which is in $TORCH_COMPILE_DEBUG_DIR if that is set.
Path NewDebugFolder(const std::string& prefix);
// Fits the recorded roads to the options of this command.
void ApplyOptions(const Options& options, const RunFolder& folder, Capture& capture);
int JobsFor(const Options& options, const Capture& capture);
// A job with the limits for a script that starts from nothing.
Job FreshJob(const Options& options);
// The message for a program that fails as `eager` when nothing is compiled.
std::string NotTheCompilers(const Failure& eager);

class Workbench {
  FolderLock lock_;  // First, so that it is held until the sandbox has cleaned up.

 public:
  static absl::StatusOr<std::unique_ptr<Workbench>> Open(const RunFolder& folder, const Options& options);

  struct Replay {
    std::optional<Step> step;  // A case that fails as the program did.
    size_t road = 0;           // The road that it came from.
    Trial first;               // What the first road did, to explain why there is none.
  };

  // Tries each road in turn, and with `guess` small parts of the likeliest first. If none fails, it may be flaky, and
  // the first is tried in a loop. On success the signature is fixed.
  absl::StatusOr<Replay> Reproduce(bool guess);
  // From here on only this failure counts, and trials get limits to suit one that showed it.
  void FixSignature(const Failure& reference, const Trial& trial);
  // Whether a replay found nothing because the program itself is at fault.
  bool FailsUncompiled(const Replay& replay) const;
  // Why a replay found nothing, with the next step.
  std::string Explain(const Replay& replay) const;

  const RunFolder folder;
  const Options options;
  const int jobs;
  Capture capture;
  Stop stop;
  std::unique_ptr<Journal> journal;
  Sandbox sandbox;
  TrialOracle oracle;

 private:
  Workbench(const RunFolder& folder, const Options& options, FolderLock lock, Capture capture,
            std::unique_ptr<Journal> journal);
  absl::StatusOr<std::optional<Step>> TryGuesses(Case road);
  absl::StatusOr<std::optional<Step>> TryWhole(Case road, Trial& whole);
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_
