// Finds with the compiler's fake tensors that a candidate's sizes do not fit, which saves running it.
#ifndef MATCHSTICK_MINIFIER_SEARCH_SHAPE_CHECK_H_
#define MATCHSTICK_MINIFIER_SEARCH_SHAPE_CHECK_H_

#include <optional>
#include <string>

#include "minifier/case/case.h"

namespace matchstick {

// The error that eager is sure to raise. An op without a rule hides its result, and is no fault.
std::optional<std::string> FindShapeFault(const Case& candidate);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_SHAPE_CHECK_H_
