// What to tell the user about a failure while tracing.
#ifndef MATCHSTICK_MINIFIER_REPORT_ADVICE_H_
#define MATCHSTICK_MINIFIER_REPORT_ADVICE_H_

#include <string>
#include <vector>

#include "minifier/checks/failure.h"

namespace matchstick {

// For a failure while tracing: whether it is a bug or a limit of the tracer. Otherwise "".
std::string Nature(const Failure& failure);
// That, the user's own line and PyTorch's hints, a message each.
std::vector<std::string> Advice(const Failure& failure);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_ADVICE_H_
