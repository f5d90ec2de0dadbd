// Outcomes as JSON.
#ifndef MATCHSTICK_MINIFIER_OUTCOME_OUTCOME_JSON_H_
#define MATCHSTICK_MINIFIER_OUTCOME_OUTCOME_JSON_H_

#include "minifier/case/case_json.h"
#include "minifier/outcome/outcome.h"
#include "minifier/outcome/stack.h"

namespace matchstick {

MATCHSTICK_DECLARE_JSON(Frame);
MATCHSTICK_DECLARE_JSON(Exception);
MATCHSTICK_DECLARE_JSON(Divergence);
MATCHSTICK_DECLARE_JSON(Onset);
MATCHSTICK_DECLARE_JSON(GateUse);
MATCHSTICK_DECLARE_JSON(Switches);
MATCHSTICK_DECLARE_JSON(Outcome);
MATCHSTICK_DECLARE_JSON(Measurement);
MATCHSTICK_DECLARE_JSON(Stage);
MATCHSTICK_DECLARE_JSON(Reach);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_OUTCOME_OUTCOME_JSON_H_
