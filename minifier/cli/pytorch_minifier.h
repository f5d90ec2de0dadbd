// Standing in for PyTorch's own minifier: the files that it leaves, and the flags of its launcher.
#ifndef MATCHSTICK_MINIFIER_CLI_PYTORCH_MINIFIER_H_
#define MATCHSTICK_MINIFIER_CLI_PYTORCH_MINIFIER_H_

#include <optional>

#include "minifier/capture/run_folder.h"
#include "minifier/cli/options.h"

namespace matchstick {

// The file of PyTorch's that `input` is, or that it is the folder of.
std::optional<Path> FindPyTorchFile(const Path& input);
// The options with which `run` replays that file as `options` ask.
Options ImportOptions(Options options, const Path& file);

void ApplyFlags(const PyTorchFlags& flags, const Path& data, Case& subject);
// Gives the folder the data files of --save-dir that it lacks.
absl::Status BorrowSavedData(const PyTorchFlags& flags, const RunFolder& folder);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_PYTORCH_MINIFIER_H_
