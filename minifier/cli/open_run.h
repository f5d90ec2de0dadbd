// From a command's options to what the library works with: a locked run folder, its capture, and a session of trials.
#ifndef MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_
#define MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_

#include <memory>
#include <string>

#include "minifier/cli/options.h"
#include "minifier/pipeline/task.h"
#include "minifier/sandbox/sandbox.h"

namespace matchstick {

inline constexpr int kDefaultTimeout = 3600;

// The folder that `input` is, or that it is the launcher or case of. A capture that was cut off is concluded first.
absl::StatusOr<RunFolder> FindRunFolder(const Path& input);
// Fails if `folder` holds an earlier run, and creates it otherwise.
absl::Status ClaimFolder(const Path& folder);
// The input's run folder, or with --out a copy of its capture there.
absl::StatusOr<RunFolder> OutputFolderFor(const Options& options);
// --out, or else a name that no other run has, in matchstick_debug/, which is in $TORCH_COMPILE_DEBUG_DIR if that is
// set.
Path NewFolderFor(const Options& options, const std::string& prefix);
// Removes what was made for that folder, if it is still empty. `existed` says that the folder itself was there before.
void RemoveUnusedFolder(const Options& options, const Path& folder, bool existed);

// The interpreter that this command was installed for.
std::string Python();
// For Interpreter::hosts. Without --jobs, each gets one worker.
std::vector<std::string> Hosts(const Options& options, int gpus = 0);
absl::Status CheckSimulable(const Options& options, const Failure& failure);
// A job with the limits for a script that starts from nothing.
Job FreshJob(const Options& options);
int JobsFor(const Options& options, const Capture& capture);
absl::Duration Budget(const Options& options);
// The folder's capture, fitted to the options of this command.
absl::StatusOr<Capture> LoadFitted(const RunFolder& folder, const Options& options);

// A sandbox that imports torch while the program runs, on the guess that its failure will be Inductor's. Null where
// that would take a core or memory that the program is to have.
std::unique_ptr<Sandbox> SandboxAhead(const RunFolder& folder, const Options& options);

class OpenRun {
  FolderLock lock_;  // First, so that it is held until the sandbox has cleaned up.
  std::unique_ptr<Sandbox> sandbox_;

 public:
  // `ahead` is used if it suits the capture.
  static absl::StatusOr<std::unique_ptr<OpenRun>> Open(const RunFolder& folder, const Options& options,
                                                       std::unique_ptr<Sandbox> ahead = nullptr);
  OpenRun(FolderLock lock, const RunFolder& folder, const Options& options, Capture loaded,
          std::unique_ptr<Journal> opened, std::unique_ptr<Sandbox> started);

  // For a regression: workers on the first PyTorch that the options name.
  absl::Status StartBaseline(const Options& options, const Stop& stop);
  void StopBaseline();

  Task task() { return {capture, minify, session}; }

  const RunFolder folder;
  const Capture capture;
  const std::unique_ptr<Journal> journal;
  Sandbox& sandbox;
  Session session;
  MinifyOptions minify;

 private:
  std::optional<Sandbox> baseline_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_
