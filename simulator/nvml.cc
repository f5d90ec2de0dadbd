// NVML, through which PyTorch and serving engines ask about the GPUs without starting CUDA. It is a library of its own.
#include <cstdio>

#include "simulator/models.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlInit() { return 0; }
int nvmlInitWithFlags(unsigned /*flags*/) { return 0; }
int nvmlShutdown() { return 0; }

int nvmlDeviceGetCount_v2(int* count) {
  *count = matchstick::InstalledGpus();
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2() { return 0; }

// All GPUs are alike, so they share one handle.
int nvmlDeviceGetHandleByIndex_v2(int index, const void** device) {
  *device = &matchstick::kGpuModels;
  return index < matchstick::InstalledGpus() ? 0 : 2;  // An invalid argument.
}

int nvmlDeviceGetCudaComputeCapability(void* /*device*/, int* major, int* minor) {
  *major = matchstick::ChosenGpuModel().major;
  *minor = 0;
  return 0;
}

int nvmlDeviceGetName(void* /*device*/, char* name, unsigned length) {
  std::snprintf(name, length, "%s", matchstick::ChosenGpuModel().name);
  return 0;
}

// The total, free and used bytes.
int nvmlDeviceGetMemoryInfo(void* /*device*/, std::array<int64_t, 3>* memory) {
  const int64_t bytes = matchstick::ChosenGpuModel().mebibytes << 20;
  *memory = {bytes, bytes, 0};
  return 0;
}

// The allocator asks when it words an OOM.
int nvmlDeviceGetComputeRunningProcesses(void* /*device*/, unsigned* count) {
  *count = 0;
  return 0;
}

int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  *version = 13000;
  return 0;
}

int nvmlDeviceGetNvLinkRemoteDeviceType() { return 3; }  // Not supported.

[[gnu::alias("nvmlDeviceGetNvLinkRemoteDeviceType")]] int nvmlDeviceGetNvLinkRemotePciInfo_v2(),
    nvmlDeviceGetGpuFabricInfoV();

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
