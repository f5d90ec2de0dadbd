// Makes every process that the engine starts see a simulated GPU, which compiles for real and computes nothing.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_SIMULATION_H_
#define MATCHSTICK_MINIFIER_SANDBOX_SIMULATION_H_

#include <map>
#include <string>

#include "absl/status/status.h"

namespace matchstick {

// It holds for the rest of this process. `python` must have a PyTorch that was built for CUDA.
absl::Status StartSimulating(const std::string& architecture, const std::string& python);
// The architecture, or "" if nothing is simulated.
std::string SimulatedGpu();
// What a process on another host needs in order to see it too.
std::map<std::string, std::string> SimulationVariables();

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_SIMULATION_H_
