// `triage --run`: runs the script of each report, and minifies and bisects its failure.
#ifndef MATCHSTICK_MINIFIER_CLI_TRIAGE_RUN_H_
#define MATCHSTICK_MINIFIER_CLI_TRIAGE_RUN_H_

#include <vector>

#include "minifier/cli/options.h"
#include "minifier/triage/reports.h"

namespace matchstick {

// Notes in each report what came of it and where its reply belongs, and adds the run folders as reports. Returns the
// lowest exit status of the runs.
absl::StatusOr<int> RunScripts(std::vector<Report>& reports, const Options& options, size_t excerpt_bytes);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_TRIAGE_RUN_H_
