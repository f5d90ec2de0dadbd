// The failures that --performance finds, made from what was measured in the program. Each is defined beside its check.
// Each function that takes a case makes it look for that failure.
#ifndef MATCHSTICK_MINIFIER_CHECKS_PERFORMANCE_H_
#define MATCHSTICK_MINIFIER_CHECKS_PERFORMANCE_H_

#include <string>

#include "minifier/checks/check.h"
#include "minifier/checks/timing.h"

namespace matchstick {

// `what` is the subject of its message, such as "compiled code".
Failure SlowFailure(const std::string& what, double eager, double compiled);
// With `one_thread` the script counts one thread's CPU time, which other processes do not disturb.
void LookForSlowCode(double eager, double compiled, bool one_thread, Case& subject);

// It is tentative. Only a replay can compare with another PyTorch.
Failure RegressionFailure(const std::string& function);
void LookForRegression(const Thresholds& thresholds, bool one_thread, Case& subject);
bool NeedsBaseline(const Case& subject);

// With `leaks` the bytes are those that each call leaves behind, and otherwise its peak.
Failure MemoryFailure(double eager, double compiled, bool leaks);
void LookForMemoryUse(double eager, double compiled, bool leaks, Case& subject);

Failure SlowCompileFailure(const std::string& function, double seconds);
// A guard without the values that it compares with.
std::string MaskGuard(const std::string& guard);
Failure RecompilesFailure(const std::string& guard);
// Under a limit of two, a size that turns dynamic passes.
void LookForRecompiles(Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_PERFORMANCE_H_
