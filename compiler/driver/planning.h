// From a schedule to a plan: emitting its kernels, and deciding when each buffer is made, reused and let go.
#ifndef MATCHSTICK_COMPILER_DRIVER_PLANNING_H_
#define MATCHSTICK_COMPILER_DRIVER_PLANNING_H_

#include "compiler/driver/plan.h"
#include "compiler/loops/schedule.h"

namespace matchstick::compiler {

// The kernels are not yet built. Emitting them may add guards.
Plan MakePlan(const Schedule& schedule);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_PLANNING_H_
