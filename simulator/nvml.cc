// NVML, through which PyTorch counts the GPUs without starting CUDA. It is a library of its own.
#include "simulator/models.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlInit() { return 0; }
int nvmlShutdown() { return 0; }

int nvmlDeviceGetCount_v2(int* count) {
  *count = matchstick::InstalledGpus();
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2() { return 0; }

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
