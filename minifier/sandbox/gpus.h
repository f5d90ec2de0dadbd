// The GPUs that trials may use. They are asked of nvidia-smi, so that the engine itself never starts CUDA.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_GPUS_H_
#define MATCHSTICK_MINIFIER_SANDBOX_GPUS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace matchstick {

struct Gpu {
  std::string id;          // As CUDA_VISIBLE_DEVICES names it.
  int64_t free_bytes = 0;  // 0 if unknown, as for a MIG instance.
};

// `table` has nvidia-smi's index, UUID and free MiB on each line. `visible` is CUDA_VISIBLE_DEVICES, or null.
std::vector<Gpu> ParseGpus(const std::string& table, const char* visible);
const std::vector<Gpu>& VisibleGpus();

// Leaves out those that have no room for one such trial, as long as `fewest` remain.
std::vector<Gpu> WithRoom(std::vector<Gpu> gpus, int64_t bytes, size_t fewest);
// How many trials fit on them at once, if each needs that much beside its CUDA context.
int TrialsThatFit(const std::vector<Gpu>& gpus, int64_t bytes);
// The CUDA_VISIBLE_DEVICES of the nth worker: all of them, turned so that workers' cuda:0 differ.
std::string TurnedGpus(const std::vector<Gpu>& gpus, int worker);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_GPUS_H_
