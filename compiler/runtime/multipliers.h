// One matrix product by each of the means that the compiler chooses among, for it to time.
#ifndef MATCHSTICK_COMPILER_RUNTIME_MULTIPLIERS_H_
#define MATCHSTICK_COMPILER_RUNTIME_MULTIPLIERS_H_

#include "compiler/driver/ranking.h"

namespace matchstick::compiler {

Multipliers TorchMultipliers();

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_MULTIPLIERS_H_
