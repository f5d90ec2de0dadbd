// The files that tell a run's result.
#ifndef MATCHSTICK_MINIFIER_REPORT_RESULT_FILES_H_
#define MATCHSTICK_MINIFIER_REPORT_RESULT_FILES_H_

#include "minifier/pipeline/result.h"

namespace matchstick {

// Writes result.json, report.md and report.html.
absl::Status WriteReports(Result result, const RunFolder& folder);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_RESULT_FILES_H_
