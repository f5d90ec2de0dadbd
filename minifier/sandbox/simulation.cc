#include "minifier/sandbox/simulation.h"

#include <array>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "simulator/models.h"
#include "support/machine.h"
#include "support/programs.h"

namespace matchstick {
namespace {

constexpr auto kSimulationVariables =
    std::to_array({kSimulatedGpuVariable, "LD_PRELOAD", "LD_LIBRARY_PATH", "TRITON_LIBCUDA_PATH", "PATH"});

// Importing torch would take seconds.
constexpr const char* kHasCuda =
    "import importlib.util, os, sys\n"
    "folder = os.path.dirname(importlib.util.find_spec('torch').origin)\n"
    "sys.exit(not any(os.path.exists(f'{folder}/{up}/libtorch_cuda.so') for up in ('lib', '../../..')))";

void PutFirst(const char* variable, const std::string& entry) {
  const std::string rest = GetEnv(variable);
  setenv(variable, (rest.empty() ? entry : absl::StrCat(entry, ":", rest)).c_str(), /*overwrite=*/1);
}

}  // namespace

absl::Status StartSimulating(const std::string& architecture, const std::string& python) {
  std::error_code error;
  const Path folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / "simulator";
  if (SimulatedGpu() == architecture && GetEnv("TRITON_LIBCUDA_PATH") == folder) return absl::OkStatus();
  if (!RunPrograms({{python, "-c", kHasCuda}})[0].succeeded) {
    return absl::FailedPreconditionError(absl::StrCat("--simulate-gpu needs a PyTorch that was built for CUDA, and ",
                                                      python,
                                                      " has none. Install such a build: it needs no GPU or driver."));
  }
  setenv(kSimulatedGpuVariable, architecture.c_str(), /*overwrite=*/1);
  setenv("TRITON_LIBCUDA_PATH", folder.c_str(), /*overwrite=*/1);
  PutFirst("PATH", folder);
  PutFirst("LD_LIBRARY_PATH", folder);
  PutFirst("LD_PRELOAD", "libcuda.so.1");  // Not by its path, which could not hold a space.
  // Autotuning stores its choices, and those that were made from simulated timings must never reach a real GPU.
  const Path cache = CacheFolder() / "simulated" / architecture;
  for (const auto& [variable, name] :
       {std::pair("TORCHINDUCTOR_CACHE_DIR", "inductor"), {"TRITON_CACHE_DIR", "triton"}}) {
    const Path own = GetEnv(variable);
    setenv(variable, (own.empty() ? cache / name : own / ("simulated_" + architecture)).c_str(), /*overwrite=*/1);
  }
  return absl::OkStatus();
}

std::string SimulatedGpu() { return GetEnv(kSimulatedGpuVariable); }

std::map<std::string, std::string> SimulationVariables() {
  std::map<std::string, std::string> variables;
  if (SimulatedGpu().empty()) return variables;
  for (const char* name : kSimulationVariables) variables[name] = GetEnv(name);
  return variables;
}

}  // namespace matchstick
