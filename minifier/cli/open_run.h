// From a command's options to what the library works with: a locked run folder, its capture, and a session of trials.
#ifndef MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_
#define MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_

#include <memory>
#include <string>

#include "minifier/cli/folders.h"
#include "minifier/pipeline/task.h"
#include "minifier/sandbox/sandbox.h"

namespace matchstick {

inline constexpr int kDefaultTimeout = 3600;

// The interpreter that this command was installed for.
std::string Python();
// A job with the limits for a script that starts from nothing.
Job FreshJob(const Options& options);
int JobsFor(const Options& options, const Capture& capture);
absl::Duration Budget(const Options& options);
// The folder's capture, fitted to the options of this command.
absl::StatusOr<Capture> LoadFitted(const RunFolder& folder, const Options& options);

class OpenRun {
  FolderLock lock_;  // First, so that it is held until the sandbox has cleaned up.

 public:
  static absl::StatusOr<std::unique_ptr<OpenRun>> Open(const RunFolder& folder, const Options& options);
  OpenRun(FolderLock lock, const RunFolder& folder, const Options& options, Capture loaded,
          std::unique_ptr<Journal> opened);

  Task task() { return {capture, minify, session}; }

  const RunFolder folder;
  const Capture capture;
  const std::unique_ptr<Journal> journal;
  Sandbox sandbox;
  Session session;
  MinifyOptions minify;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_OPEN_RUN_H_
