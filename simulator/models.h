// The GPUs that can be simulated, and the variables that set the simulator up. The engine reads this too.
#ifndef MATCHSTICK_SIMULATOR_MODELS_H_
#define MATCHSTICK_SIMULATOR_MODELS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace matchstick {

inline constexpr const char* kSimulatedGpuVariable = "MATCHSTICK_SIMULATED_GPU";

struct GpuModel {
  std::string_view architecture;
  const char* name;
  int major;
  int multiprocessors;
  int shared_bytes;  // Of a multiprocessor. A block may ask for all but a kibibyte of it.
  int l2_bytes;
  int64_t mebibytes;
  int kilohertz;
  int memory_kilohertz;
  int bus_bits;
};

inline constexpr auto kGpuModels = std::to_array<GpuModel>({
    {"sm_80", "NVIDIA A100-SXM4-80GB (simulated)", 8, 108, 164 << 10, 40 << 20, 81920, 1410000, 1593000, 5120},
    {"sm_90", "NVIDIA H100 80GB HBM3 (simulated)", 9, 132, 228 << 10, 50 << 20, 81559, 1980000, 2619000, 5120},
    {"sm_100", "NVIDIA B200 (simulated)", 10, 148, 228 << 10, 126 << 20, 183359, 1965000, 3996000, 7680},
});

inline const GpuModel* FindGpuModel(std::string_view architecture) {
  const auto* found = std::ranges::find(kGpuModels, architecture, &GpuModel::architecture);
  return found == kGpuModels.end() ? nullptr : found;
}

inline int64_t NumberIn(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr && *text != '\0' ? std::atoll(text) : otherwise;
}

// The one that this process is to see.
inline GpuModel ChosenGpuModel() {
  const char* architecture = std::getenv(kSimulatedGpuVariable);
  const GpuModel* found = FindGpuModel(architecture != nullptr ? architecture : "");
  GpuModel model = found != nullptr ? *found : kGpuModels[1];
  model.mebibytes = NumberIn("MATCHSTICK_SIMULATED_MIB", model.mebibytes);
  return model;
}

inline int InstalledGpus() { return static_cast<int>(NumberIn("MATCHSTICK_SIMULATED_DEVICES", 1)); }

}  // namespace matchstick

#endif  // MATCHSTICK_SIMULATOR_MODELS_H_
