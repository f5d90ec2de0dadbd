// The JUnit XML of a test run, as CI services keep it.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_JUNIT_REPORT_H_
#define MATCHSTICK_MINIFIER_TRIAGE_JUNIT_REPORT_H_

#include <string>

#include "absl/status/status.h"

namespace matchstick {

// Replaces such XML with what its tests printed, in the form of pytest's own log. Any other text stays as it is.
absl::Status UnwrapJunit(std::string& text);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_JUNIT_REPORT_H_
