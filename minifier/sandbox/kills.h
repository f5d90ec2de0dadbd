// Tells a job that something else has killed from one that has failed.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_KILLS_H_
#define MATCHSTICK_MINIFIER_SANDBOX_KILLS_H_

#include <csignal>

#include "minifier/outcome/outcome.h"

namespace matchstick {

inline bool WasKilled(const Outcome& outcome) {
  return outcome.ending == Outcome::Ending::kSignal && (outcome.code == SIGKILL || outcome.code == SIGTERM);
}

// Whether it was killed while the kernel killed nothing for want of memory. So it was a scheduler, an administrator, or
// the script itself.
inline bool WasKilledFromOutside(const Outcome& outcome) {
  return WasKilled(outcome) && !outcome.measurements.contains("oom_kills");
}

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_KILLS_H_
