// report.html: a result with its pictures, in one file that works offline.
#ifndef MATCHSTICK_MINIFIER_REPORT_HTML_H_
#define MATCHSTICK_MINIFIER_REPORT_HTML_H_

#include <string>

#include "minifier/pipeline/result.h"

namespace matchstick {

std::string Html(const Result& result);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_HTML_H_
