// A bisection's findings, for a terminal.
#ifndef MATCHSTICK_MINIFIER_REPORT_FINDINGS_TEXT_H_
#define MATCHSTICK_MINIFIER_REPORT_FINDINGS_TEXT_H_

#include <string>

#include "minifier/pipeline/findings.h"

namespace matchstick {

std::string FindingsText(const Findings& findings);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_FINDINGS_TEXT_H_
