// The replay of a corpus as JUnit XML.
#ifndef MATCHSTICK_MINIFIER_REPORT_JUNIT_H_
#define MATCHSTICK_MINIFIER_REPORT_JUNIT_H_

#include <string>
#include <vector>

#include "minifier/corpus/replay.h"

namespace matchstick {

// A failure that is still there is skipped, as pytest reports an expected one. Only an alarming state fails.
std::string JunitXml(const std::vector<EntryStatus>& checks, const std::string& torch);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_JUNIT_H_
