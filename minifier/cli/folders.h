// Finding the run folder that a command is given, and choosing the one that it writes to.
#ifndef MATCHSTICK_MINIFIER_CLI_FOLDERS_H_
#define MATCHSTICK_MINIFIER_CLI_FOLDERS_H_

#include <string>

#include "minifier/capture/run_folder.h"
#include "minifier/cli/options.h"

namespace matchstick {

// The folder that `input` is, or that it is the launcher or case of. A capture that was cut off is concluded first.
absl::StatusOr<RunFolder> FindRunFolder(const Path& input);
// Fails if `folder` holds an earlier run, and creates it otherwise.
absl::Status ClaimFolder(const Path& folder);
// The input's run folder, or with --out a copy of its capture there.
absl::StatusOr<RunFolder> OutputFolderFor(const Options& options);
// A name that no other run has, in matchstick_debug/, which is in $TORCH_COMPILE_DEBUG_DIR if that is set.
Path NewDebugFolder(const std::string& prefix);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_FOLDERS_H_
