// The folder that trials write in. Inductor pastes its cache's path into a command line unquoted, so that path must be
// a plain one.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_SCRATCH_H_
#define MATCHSTICK_MINIFIER_SANDBOX_SCRATCH_H_

#include "support/files.h"

namespace matchstick {

// Returns `wanted`, cleared of what a killed run has left. If that path is not plain and it `may_move`, it returns a
// new temporary folder, to which `wanted` then links.
Path MakeScratch(const Path& wanted, bool may_move);
void RemoveScratch(const Path& wanted);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_SCRATCH_H_
