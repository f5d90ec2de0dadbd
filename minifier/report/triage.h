// The three forms in which a triage is shown.
#ifndef MATCHSTICK_MINIFIER_REPORT_TRIAGE_H_
#define MATCHSTICK_MINIFIER_REPORT_TRIAGE_H_

#include <string>

#include "minifier/triage/triage.h"

namespace matchstick {

std::string TriageTable(const Triage& triage, size_t width);
std::string TriageJson(const Triage& triage);
std::string TriagePage(const Triage& triage);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_TRIAGE_H_
