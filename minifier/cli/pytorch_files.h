// What PyTorch's own tools leave: minifier_launcher.py, repro.py, fx_graph_runnable.py and .pt2 archives. Each is run
// once under watch, and from there on is a failing program like any other.
#ifndef MATCHSTICK_MINIFIER_CLI_PYTORCH_FILES_H_
#define MATCHSTICK_MINIFIER_CLI_PYTORCH_FILES_H_

#include <optional>

#include "minifier/cli/options.h"

namespace matchstick {

// The file of PyTorch's that `input` is, or that it is the folder of.
std::optional<Path> FindPyTorchFile(const Path& input);
// The options with which `run` replays that file as `options` ask.
Options ImportOptions(Options options, const Path& file);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_PYTORCH_FILES_H_
