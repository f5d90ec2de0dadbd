// The program without the ops at fault may hold a second bug, which the first one hid.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_SECOND_BUG_H_
#define MATCHSTICK_MINIFIER_PIPELINE_SECOND_BUG_H_

#include "minifier/pipeline/reproduce.h"

namespace matchstick {

// Adds what it finds to the session's other failures. `smallest` is the first bug's minimal case.
absl::Status LookForSecondBug(const Task& task, const Start& start, const Case& smallest, const Stop& stop);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_SECOND_BUG_H_
