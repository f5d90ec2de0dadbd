// What a verified repro of a failure on a GPU can be made to show besides.
#ifndef MATCHSTICK_MINIFIER_CLI_GPU_EVIDENCE_H_
#define MATCHSTICK_MINIFIER_CLI_GPU_EVIDENCE_H_

#include "minifier/cli/open_run.h"
#include "minifier/pipeline/result.h"

namespace matchstick {

// Writes kernel.py if the generated kernel fails by itself, and runs compute-sanitizer on a fault where it is
// installed.
absl::Status AddGpuEvidence(const Failure& failure, OpenRun& run, const Options& options);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_GPU_EVIDENCE_H_
