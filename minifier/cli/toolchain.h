// What built and ran the kernels of a run, which a maintainer needs beside the version of PyTorch.
#ifndef MATCHSTICK_MINIFIER_CLI_TOOLCHAIN_H_
#define MATCHSTICK_MINIFIER_CLI_TOOLCHAIN_H_

#include "minifier/cli/open_run.h"
#include "minifier/pipeline/result.h"

namespace matchstick {

// Asks a worker, which has the trials' host and environment. A report can do without the answer.
void AddToolchain(OpenRun& run, const Options& options, Result& result);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_TOOLCHAIN_H_
