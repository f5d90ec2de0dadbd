// The supervisor stands between the engine and each process that it starts, so that nothing outlives the engine,
// however that ends. It is this same program, run with kSupervisorCommand.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_SUPERVISOR_H_
#define MATCHSTICK_MINIFIER_SANDBOX_SUPERVISOR_H_

#include <string>
#include <vector>

namespace matchstick {

inline constexpr const char* kSupervisorCommand = "__supervise";

// `arguments` is the engine's pid, a memory limit in bytes or 0, "foreground", "background" or "patient", and the
// command. Runs it until it ends, the engine dies or SIGTERM arrives; then kills every descendant and ends as the
// command did. A patient one runs in the background, and first gets SIGTERM and ten seconds.
int Supervise(const std::vector<std::string>& arguments);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_SUPERVISOR_H_
